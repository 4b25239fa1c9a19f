verbsim_client(verbsim-demo main.c)
target_link_libraries(verbsim-demo PRIVATE vs_pair)
set_target_properties(verbsim-demo PROPERTIES
	RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${VERBSIM_PRIVATE_DIR})
install(TARGETS verbsim-demo RUNTIME DESTINATION ${VERBSIM_PRIVATE_DIR})
