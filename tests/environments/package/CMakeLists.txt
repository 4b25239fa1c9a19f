foreach(subject changelog completion layers skips manual)
	verbsim_test(package.${subject} package ${CMAKE_CURRENT_SOURCE_DIR}/${subject})
endforeach()
if(VERBSIM_SANITIZE)
	return()
endif()

set(packages ${CMAKE_CURRENT_BINARY_DIR}/packages)
verbsim_test(package.exports package ${CMAKE_CURRENT_SOURCE_DIR}/exports)
foreach(subject action cmake deb portable pytest)
	verbsim_test(package.${subject} package ${CMAKE_CURRENT_SOURCE_DIR}/${subject} ${packages})
	set_tests_properties(package.${subject} PROPERTIES FIXTURES_REQUIRED packages)
endforeach()
verbsim_test(package.tarball package ${CMAKE_CURRENT_SOURCE_DIR}/tarball ${packages}
	${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})

# Packing writes to the build tree, which the user that tests run as may not.
add_test(NAME package.pack
	COMMAND ${PROJECT_SOURCE_DIR}/scripts/package ${PROJECT_BINARY_DIR} ${packages})
set_tests_properties(package.pack PROPERTIES LABELS package FIXTURES_SETUP packages)
set_tests_properties(package.tarball PROPERTIES FIXTURES_REQUIRED packages)
