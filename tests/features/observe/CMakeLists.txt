set(CMAKE_SKIP_BUILD_RPATH ON)

add_executable(idle_queues idle_queues.c)
target_link_libraries(idle_queues PRIVATE test_fixture)

# observe_test(SCRIPT ARG...)
function(observe_test script)
	string(JOIN . name observe ${script} ${ARGN})
	verbsim_test(${name} observe ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
endfunction()

foreach(model ${MODELS})
	observe_test(stats queues ${model} builtin)
	observe_test(capture traffic ${model} local)
	observe_test(capture traffic ${model} udp)
endforeach()
observe_test(capture unaided mana)
observe_test(capture unaided hfi1)
# The stock provider writes receives in an order of its own, and does not report them to the device.
observe_test(stats queues mana conda)

foreach(subject many_qps traffic usage)
	observe_test(stats ${subject})
endforeach()

foreach(subject connection drops pings resync killed files)
	observe_test(capture ${subject})
endforeach()

foreach(subject adapters connection killed cut)
	observe_test(trace ${subject})
endforeach()
