# client_test(SCRIPT ARG...): providers are builtin, distro (the distribution's rdma-core) or conda
# (conda-forge's). The distribution's is too old for the newer verbs and for conda-forge's programs.
function(client_test script)
	string(JOIN . name clients ${script} ${ARGN})
	verbsim_test(${name} clients ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
endfunction()

foreach(providers builtin distro conda)
	client_test(devinfo ${providers})
	client_test(perftest ${providers})
endforeach()

# The distribution's pyverbs uses private symbols of its own rdma-core, which conda-forge's lacks.
foreach(providers builtin distro)
	client_test(pyverbs ${providers})
endforeach()

foreach(providers builtin conda)
	client_test(examples ${providers})
	client_test(libfabric ${providers} direct)
	client_test(libfabric ${providers} verbs)
	client_test(ucx ${providers})
	client_test(openmpi ${providers} ofi)
endforeach()
client_test(openmpi builtin ofi faults)
client_test(openmpi builtin ucx)

foreach(providers builtin conda)
	foreach(subject devinfo pingpong perftest example lacking)
		client_test(mana ${providers} ${subject})
	endforeach()
endforeach()

client_test(demo all-cores)
client_test(demo one-core)
