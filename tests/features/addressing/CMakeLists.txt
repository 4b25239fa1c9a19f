# RoCE's addressing, on each adapter that has it: GID tables, neighbours, addresses that come and
# go, and MTUs.
set(CMAKE_SKIP_BUILD_RPATH ON)

add_executable(addressing hosts.c test_changes.c test_paths.c test_tables.c)
target_link_libraries(addressing PRIVATE test_fixture cm_test_support)

foreach(case roce.builtin.local roce.builtin.udp roce.system.local roce.conda.local
	mana.builtin.local mana.builtin.udp mana.conda.local)
	string(REPLACE . ";" arguments ${case})
	verbsim_test(addressing.${case} addressing
		${on_network} loopback ${CMAKE_CURRENT_SOURCE_DIR}/run ${arguments})
endforeach()
