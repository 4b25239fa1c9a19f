# One program for each test_*.c, linked with the layers themselves.
file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
	get_filename_component(name ${source} NAME_WE)
	string(REGEX REPLACE "^test_" "" subject ${name})
	add_executable(${name} ${source})
	target_link_libraries(${name} PRIVATE vs_kernel test_support)
	verbsim_test(unit.${subject} unit $<TARGET_FILE:${name}>)
endforeach()
