# verbsim_hooks_library(NAME DIRECTORY): libverbsim-NAME.so, from the directory's C files.
function(verbsim_hooks_library name directory)
	set(target verbsim_${name})
	set(version_script ${directory}/libverbsim-${name}.map)
	file(GLOB sources CONFIGURE_DEPENDS ${directory}/*.c)
	list(APPEND sources ${CMAKE_CURRENT_SOURCE_DIR}/stock.c)
	list(REMOVE_DUPLICATES sources)
	add_library(${target} SHARED ${sources} ../verbs/refusal_relay.c)
	target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/include)
	target_link_libraries(${target} PRIVATE vs_util ${CMAKE_DL_LIBS})
	target_compile_options(${target} PRIVATE -fno-plt)
	target_link_options(${target} PRIVATE LINKER:--version-script=${version_script})
	set_target_properties(${target} PROPERTIES
		OUTPUT_NAME verbsim-${name}
		C_VISIBILITY_PRESET hidden
		LINK_DEPENDS ${version_script}
		LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${VERBSIM_PRIVATE_DIR})
	install(TARGETS ${target} LIBRARY DESTINATION ${VERBSIM_PRIVATE_DIR})
endfunction()

# `--verbs system` preloads the first, and a run whose adapter libfabric drives itself the second.
verbsim_hooks_library(hooks ${CMAKE_CURRENT_SOURCE_DIR})
verbsim_hooks_library(libfabric ${CMAKE_CURRENT_SOURCE_DIR}/libfabric)
