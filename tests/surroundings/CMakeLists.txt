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
