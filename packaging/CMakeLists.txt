# What is installed beside the programs, and CPack's two packages of it all.

# In a folder of their own, so that they never shadow the system's; verbsim.pc leads there.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION include/verbsim)

list(TRANSFORM VERBSIM_DIRECT_ADAPTERS PREPEND -l OUTPUT_VARIABLE direct_verbs_flags)
list(JOIN direct_verbs_flags " " direct_verbs_flags)
configure_file(verbsim.pc.in verbsim.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/verbsim.pc DESTINATION lib/pkgconfig)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(verbsimConfigVersion.cmake COMPATIBILITY AnyNewerVersion
	ARCH_INDEPENDENT)
install(FILES cmake/verbsimConfig.cmake cmake/verbsimAddTest.cmake
	${CMAKE_CURRENT_BINARY_DIR}/verbsimConfigVersion.cmake DESTINATION lib/cmake/verbsim)

# With this metadata beside the plugin, as pip would write it, pytest loads it from PYTHONPATH.
set(python_dir share/verbsim/python)
set(metadata ${CMAKE_CURRENT_BINARY_DIR}/metadata)
file(CONFIGURE OUTPUT ${metadata}/METADATA
	CONTENT "Metadata-Version: 2.1\nName: pytest-verbsim\nVersion: ${PROJECT_VERSION}\n")
file(CONFIGURE OUTPUT ${metadata}/entry_points.txt
	CONTENT "[pytest11]\npytest_verbsim = pytest_verbsim\n")
install(FILES ${metadata}/METADATA ${metadata}/entry_points.txt
	DESTINATION ${python_dir}/pytest_verbsim-${PROJECT_VERSION}.dist-info)
install(DIRECTORY python/pytest_verbsim DESTINATION ${python_dir} PATTERN __pycache__ EXCLUDE)

install(FILES verbsim.1 DESTINATION share/man/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME verbsim)

set(doc_dir share/doc/verbsim)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md
	${PROJECT_SOURCE_DIR}/CONTRIBUTING.md DESTINATION ${doc_dir})
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${doc_dir} RENAME copyright)
# The notices of the libraries that are compiled in, where the build machine keeps them as Debian does.
foreach(library libbz2 libdeflate libdw libjansson liblzma libxxhash libzstd zlib1g)
	# Some are symbolic links to the notice of another package.
	get_filename_component(notice /usr/share/doc/${library}-dev/copyright REALPATH)
	install(FILES ${notice} DESTINATION ${doc_dir} RENAME copyright.${library} OPTIONAL)
endforeach()
# elfutils' notice only refers to these. The LGPL is a set of additions to the GPL.
foreach(licence LGPL-3 GPL-3)
	install(FILES /usr/share/common-licenses/${licence} DESTINATION ${doc_dir}
		RENAME copyright.${licence} OPTIONAL)
endforeach()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples DESTINATION ${doc_dir}
	PATTERN CMakeLists.txt EXCLUDE)

set(CPACK_PACKAGE_CONTACT "The verbsim authors <verbsim@example.org>"
	CACHE STRING "The maintainer that the .deb names")
set(CPACK_PACKAGE_FILE_NAME verbsim-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "software RDMA adapters for unmodified programs")
set(CPACK_PACKAGE_DESCRIPTION
"verbsim gives a program an RDMA adapter that is not there. Verbs, rdma_cm,
libfabric, UCX and MPI programs run on it with no hardware, kernel module,
root or daemon. It can also inject faults, explain misuse of verbs and
capture packets. Only programs started by \"verbsim run\" are affected.")
set(CPACK_STRIP_FILES ON) # debugging information would name the build tree
set(CPACK_CMAKE_GENERATOR Ninja) # with any other name, CPack would first build all the tests
set(CPACK_VERBATIM_VARIABLES ON)

# dpkg-shlibdeps knows only the machine's own packages.
set(CPACK_GENERATOR TGZ)
find_program(DPKG_SHLIBDEPS dpkg-shlibdeps)
if(DPKG_SHLIBDEPS AND NOT CMAKE_CROSSCOMPILING AND CMAKE_VERSION VERSION_GREATER_EQUAL 3.19)
	list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "ibverbs-utils, libibverbs-dev, perftest")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/DebianPolicy.cmake)
include(CPack)
