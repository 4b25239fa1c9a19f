# For find_package(verbsim): the imported command verbsim::verbsim, and verbsim_add_test().

if(CMAKE_VERSION VERSION_LESS 3.18)
	set(verbsim_FOUND FALSE)
	set(verbsim_NOT_FOUND_MESSAGE "verbsim needs CMake 3.18 or later")
	return()
endif()

if(NOT TARGET verbsim::verbsim)
	# This file may have been found through a symbolic link, such as /lib to /usr/lib.
	get_filename_component(_verbsim_here "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
	get_filename_component(_verbsim_command "${_verbsim_here}/../../../bin/verbsim" ABSOLUTE)
	add_executable(verbsim::verbsim IMPORTED)
	set_target_properties(verbsim::verbsim PROPERTIES IMPORTED_LOCATION "${_verbsim_command}")
	unset(_verbsim_here)
	unset(_verbsim_command)
endif()

include("${CMAKE_CURRENT_LIST_DIR}/verbsimAddTest.cmake")
