# Targets that build a part of the tree, so that the Makefile's jobs compile only what they use.

function(verbsim_depend_on_directory group directory)
	get_directory_property(targets DIRECTORY ${directory} BUILDSYSTEM_TARGETS)
	get_directory_property(children DIRECTORY ${directory} SUBDIRECTORIES)
	if(targets)
		add_dependencies(${group} ${targets})
	endif()
	foreach(child ${children})
		verbsim_depend_on_directory(${group} ${child})
	endforeach()
endfunction()

# verbsim_group(NAME DIRECTORY...): everything in these directories, which are already added.
function(verbsim_group name)
	add_custom_target(${name})
	foreach(directory ${ARGN})
		verbsim_depend_on_directory(${name} ${PROJECT_SOURCE_DIR}/${directory})
	endforeach()
endfunction()
