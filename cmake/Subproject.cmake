# What another project gets from add_subdirectory() or FetchContent: the same as from find_package().
#
# verbsim is built in a tree of its own. So its targets, tests and installed files stay out of that
# project, and that project's flags, such as sanitizers, stay out of the preloaded libraries.

include(ExternalProject)
include(ProcessorCount)

set(VERBSIM_CMAKE_FLAGS "" CACHE STRING "A list of options for configuring verbsim's own build")
set(tree ${CMAKE_CURRENT_BINARY_DIR}/tree)
string(REPLACE " Multi-Config" "" generator "${CMAKE_GENERATOR}")
ProcessorCount(jobs)
if(NOT jobs)
	set(jobs 1)
endif()

ExternalProject_Add(verbsim_build
	SOURCE_DIR ${PROJECT_SOURCE_DIR}
	BINARY_DIR ${tree}
	CMAKE_GENERATOR "${generator}"
	CMAKE_ARGS -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER} -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
		-DVERBSIM_TESTS=OFF ${VERBSIM_CMAKE_FLAGS}
	BUILD_COMMAND ${CMAKE_COMMAND} --build . --target product --parallel ${jobs}
	BUILD_ALWAYS ON
	BUILD_BYPRODUCTS ${tree}/bin/verbsim
	INSTALL_COMMAND "")

add_executable(verbsim::verbsim IMPORTED GLOBAL)
set_target_properties(verbsim::verbsim PROPERTIES IMPORTED_LOCATION ${tree}/bin/verbsim)
add_dependencies(verbsim::verbsim verbsim_build)

include(${PROJECT_SOURCE_DIR}/packaging/cmake/verbsimAddTest.cmake)
