add_library(exchange STATIC exchange.c)
target_link_libraries(exchange PUBLIC test_pair)

verbsim_client(probe probe.c)
target_link_libraries(probe PRIVATE exchange Threads::Threads)

verbsim_client(surroundings_closing test_closing.c)
target_link_libraries(surroundings_closing PRIVATE exchange test_support)
# roce and mana cannot share an address.
set(closing --device roce,addr=127.0.0.9 --device efa --device mana --device hfi1
	-- $<TARGET_FILE:surroundings_closing>)
verbsim_test(surroundings.closing.builtin surroundings ${with_provider} builtin ${closing})
# The UDP link has descriptors of its own.
verbsim_test(surroundings.closing.conda.udp surroundings
	${on_network} loopback ${with_provider} conda ${closing})

add_executable(surroundings_other_users test_other_users.c)
target_link_libraries(surroundings_other_users PRIVATE vs_link cmocka)
target_link_options(surroundings_other_users PRIVATE LINKER:--wrap=geteuid)
verbsim_test(surroundings.other_users surroundings $<TARGET_FILE:surroundings_other_users>)

add_executable(forbid forbid.c)
target_include_directories(forbid PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tools)
foreach(script containers versions)
	verbsim_test(surroundings.${script} surroundings ${CMAKE_CURRENT_SOURCE_DIR}/${script})
endforeach()

# surroundings_cases(NAME SCRIPT PATTERN): those of a script's cases whose names match.
function(surroundings_cases name script pattern)
	verbsim_test(surroundings.${name} surroundings ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${pattern})
endfunction()
surroundings_cases(descriptors limits descriptor)
surroundings_cases(seccomp limits "refused|filter")

# These tools cannot share a process with a sanitizer.
if(NOT VERBSIM_SANITIZE)
	surroundings_cases(breakpoints debuggers stops)
	surroundings_cases(memcheck debuggers memcheck)
	foreach(compiler gcc clang)
		verbsim_test(surroundings.sanitizers.${compiler} surroundings
			${CMAKE_CURRENT_SOURCE_DIR}/sanitizers ${compiler}
			$<TARGET_FILE:test_pair> $<TARGET_FILE:vs_pair>
			$<TARGET_FILE:vs_util> $<TARGET_FILE:verbsim_ibverbs> $<TARGET_FILE:verbsim_efa>)
	endforeach()
endif()
