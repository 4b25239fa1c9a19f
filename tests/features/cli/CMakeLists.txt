foreach(subject usage advice doctor watch programs signals fabrics stats installed)
	verbsim_test(cli.${subject} cli ${CMAKE_CURRENT_SOURCE_DIR}/${subject})
endforeach()

# Installing writes to the build tree, which the user that tests run as may not.
add_test(NAME cli.install COMMAND ${CMAKE_COMMAND} -E env --unset=DESTDIR
	${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
set_tests_properties(cli.install PROPERTIES LABELS cli FIXTURES_SETUP prefix)
set_tests_properties(cli.installed PROPERTIES FIXTURES_REQUIRED prefix)
