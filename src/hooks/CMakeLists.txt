# libverbsim-hooks.so, which `--verbs system` preloads.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(verbsim_hooks SHARED ${sources} ../verbs/refusal_relay.c)
target_include_directories(verbsim_hooks PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(verbsim_hooks PRIVATE vs_util ${CMAKE_DL_LIBS})
target_compile_options(verbsim_hooks PRIVATE -fno-plt)
target_link_options(verbsim_hooks PRIVATE
	LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libverbsim-hooks.map)
set_target_properties(verbsim_hooks PROPERTIES
	OUTPUT_NAME verbsim-hooks
	C_VISIBILITY_PRESET hidden
	LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/libverbsim-hooks.map
	LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${VERBSIM_PRIVATE_DIR})
install(TARGETS verbsim_hooks LIBRARY DESTINATION ${VERBSIM_PRIVATE_DIR})
