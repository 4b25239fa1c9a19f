# CPack runs this on the staged files, to add what Debian wants of a package.
if(NOT CPACK_GENERATOR STREQUAL DEB)
	return()
endif()
set(usr "${CPACK_TEMPORARY_DIRECTORY}/usr")

# Dependencies. If CPack looked for them itself, it would take our libraries for public ones and
# add scripts that run ldconfig. rdma-core is left out, since we bring what stands in for it.
file(GLOB_RECURSE programs "${usr}/bin/*" "${usr}/lib/verbsim/*")
file(WRITE "${CPACK_TOPLEVEL_DIRECTORY}/debian/control" "")
execute_process(COMMAND dpkg-shlibdeps -O --ignore-missing-info --warnings=0
		"-l${usr}/lib/verbsim/builtin" -xlibibverbs1 -xibverbs-providers ${programs}
	WORKING_DIRECTORY "${CPACK_TOPLEVEL_DIRECTORY}"
	OUTPUT_VARIABLE depends OUTPUT_STRIP_TRAILING_WHITESPACE
	ERROR_VARIABLE complaints RESULT_VARIABLE status)
if(status OR NOT depends MATCHES "^shlibs:Depends=(.+)")
	message(FATAL_ERROR "dpkg-shlibdeps failed: ${complaints}")
endif()
set(CPACK_DEBIAN_PACKAGE_DEPENDS "${CMAKE_MATCH_1}")

execute_process(COMMAND "${CMAKE_CURRENT_LIST_DIR}/debian-changelog" "${CPACK_PACKAGE_VERSION}"
		"${CPACK_PACKAGE_CONTACT}"
	INPUT_FILE "${usr}/share/doc/verbsim/CHANGELOG.md"
	OUTPUT_FILE "${usr}/share/doc/verbsim/changelog" COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND gzip -9n doc/verbsim/changelog man/man1/verbsim.1
	WORKING_DIRECTORY "${usr}/share" COMMAND_ERROR_IS_FATAL ANY)
