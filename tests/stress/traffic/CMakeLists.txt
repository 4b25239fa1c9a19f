add_library(traffic_rounds STATIC arena.c plan.c round.c)
target_link_libraries(traffic_rounds PUBLIC test_pair)
verbsim_client(traffic main.c)
target_link_libraries(traffic PRIVATE traffic_rounds)

# traffic_tests(KIND PROVIDERS SCENARIO...): see ./run.
function(traffic_tests kind providers)
	foreach(scenario ${ARGN})
		verbsim_test(traffic.${kind}.${providers}.${scenario} traffic
			${CMAKE_CURRENT_SOURCE_DIR}/run ${kind} ${providers} ${scenario})
	endforeach()
endfunction()

foreach(providers builtin distro conda)
	traffic_tests(srd ${providers} forked)
	traffic_tests(ud ${providers} forked)
endforeach()
traffic_tests(srd builtin+distro two-hosts all-faults)
traffic_tests(srd-wide builtin forked two-hosts ring-copy loss dup reorder delay loss-and-dup
	all-faults)
traffic_tests(srd-wide conda forked ring-copy all-faults)
traffic_tests(srd-wide builtin+conda two-hosts)
# UD promises nothing under loss or duplication.
traffic_tests(ud builtin two-hosts reorder delay)

traffic_tests(roce-rc builtin forked ring-copy all-faults)
traffic_tests(roce-rc distro+conda two-hosts)
traffic_tests(roce-rc-1024 builtin+conda loss)

# The distribution's libmana has no RC.
traffic_tests(mana-rc builtin forked two-hosts ring-copy loss dup all-faults)
traffic_tests(mana-rc conda forked loss)
traffic_tests(mana-rc-1024 builtin ring-copy)
traffic_tests(mana-rc-1024 builtin+conda two-hosts)

traffic_tests(hfi1-rc builtin forked two-hosts all-faults)
traffic_tests(hfi1-rc distro+conda two-hosts)
traffic_tests(hfi1-rc builtin+distro loss)
traffic_tests(hfi1-rc-1024 builtin two-hosts)
