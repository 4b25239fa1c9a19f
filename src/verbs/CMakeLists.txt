# The built-in libibverbs.so.1.

# verbsim_builtin_library(TARGET NAME VERSION_SCRIPT): libNAME.so.1, from this directory's C files.
function(verbsim_builtin_library target name version_script)
	file(GLOB sources CONFIGURE_DEPENDS *.c)
	add_library(${target} SHARED ${sources} ${PROJECT_SOURCE_DIR}/src/verbs/refusal_relay.c)
	target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR}/include)
	target_compile_options(${target} PRIVATE ${VERBSIM_FAST_OPTIONS})
	target_link_libraries(${target} PRIVATE vs_util)
	target_link_options(${target} PRIVATE LINKER:--version-script=${version_script})
	set_target_properties(${target} PROPERTIES
		OUTPUT_NAME ${name}
		SOVERSION 1
		C_VISIBILITY_PRESET hidden
		LINK_DEPENDS ${version_script}
		LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${VERBSIM_BUILTIN_DIR}
		BUILD_WITH_INSTALL_RPATH ON
		INSTALL_RPATH "$ORIGIN")
	install(TARGETS ${target} LIBRARY DESTINATION ${VERBSIM_BUILTIN_DIR})
endfunction()

# A stock provider loads only if the private version of its rdma-core release exists.
foreach(version RANGE 25 99)
	string(APPEND STOCK_PRIVATE_VERSIONS "IBVERBS_PRIVATE_${version} {};\n")
endforeach()
configure_file(libibverbs.map.in libibverbs.map @ONLY)

verbsim_builtin_library(verbsim_ibverbs ibverbs ${CMAKE_CURRENT_BINARY_DIR}/libibverbs.map)
target_link_libraries(verbsim_ibverbs PRIVATE ${CMAKE_DL_LIBS})

# libverbsim-names.so needs libibverbs.so and the like, and finds them beside itself. The loader then
# knows the built-in libraries by those names too, so dlopen() finds them without LD_LIBRARY_PATH.
set(empty ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
file(CONFIGURE OUTPUT ${empty} CONTENT "typedef int nothing;\n")
add_library(verbsim_names SHARED ${empty})
foreach(name ibverbs ${VERBSIM_DIRECT_ADAPTERS})
	# Only its SONAME is used.
	add_library(unversioned_${name} SHARED ${empty})
	set_target_properties(unversioned_${name} PROPERTIES OUTPUT_NAME ${name})
	target_link_libraries(verbsim_names PRIVATE unversioned_${name})
endforeach()
# Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH.
target_link_options(verbsim_names PRIVATE LINKER:--no-as-needed LINKER:--disable-new-dtags
	LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libverbsim-names.map)
set_target_properties(verbsim_names PROPERTIES OUTPUT_NAME verbsim-names
	LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${VERBSIM_BUILTIN_DIR}
	BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
install(TARGETS verbsim_names LIBRARY DESTINATION ${VERBSIM_BUILTIN_DIR})
