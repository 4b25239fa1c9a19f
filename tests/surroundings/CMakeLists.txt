set(with_provider ${PROJECT_SOURCE_DIR}/tests/support/with-provider)

add_library(exchange STATIC exchange.c)
target_link_libraries(exchange PUBLIC vs_pair)

verbsim_client(resident resident.c)
target_link_libraries(resident PRIVATE exchange Threads::Threads)

verbsim_client(surroundings_closing test_closing.c)
target_link_libraries(surroundings_closing PRIVATE exchange kernel_test_support)
foreach(provider builtin conda)
	verbsim_test(surroundings.closing.${provider} surroundings ${with_provider} ${provider}
		--device efa --device mana --device hfi1 -- $<TARGET_FILE:surroundings_closing>)
endforeach()

add_executable(surroundings_other_users test_other_users.c)
target_link_libraries(surroundings_other_users PRIVATE vs_fabric cmocka)
target_link_options(surroundings_other_users PRIVATE LINKER:--wrap=geteuid)
verbsim_test(surroundings.other_users surroundings $<TARGET_FILE:surroundings_other_users>)

add_executable(forbid forbid.c)
target_include_directories(forbid PRIVATE ${PROJECT_SOURCE_DIR}/src)
foreach(script containers limits versions)
	verbsim_test(surroundings.${script} surroundings ${CMAKE_CURRENT_SOURCE_DIR}/${script})
endforeach()

# These tools cannot share a process with a sanitizer.
if(NOT VERBSIM_SANITIZE)
	verbsim_test(surroundings.debuggers surroundings ${CMAKE_CURRENT_SOURCE_DIR}/debuggers)
	foreach(compiler gcc clang)
		verbsim_test(surroundings.sanitizers.${compiler} surroundings
			${CMAKE_CURRENT_SOURCE_DIR}/sanitizers ${compiler} $<TARGET_FILE:vs_pair>
			$<TARGET_FILE:vs_util> $<TARGET_FILE:verbsim_ibverbs> $<TARGET_FILE:verbsim_efa>)
	endforeach()
endif()
