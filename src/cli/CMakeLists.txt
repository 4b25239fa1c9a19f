# The command needs no library at run time but glibc, so it links these statically: jansson for JSON,
# and elfutils for stack traces.
find_path(JANSSON_INCLUDE_DIR jansson.h)
find_path(ELFUTILS_INCLUDE_DIR elfutils/libdwfl.h)
if(NOT JANSSON_INCLUDE_DIR OR NOT ELFUTILS_INCLUDE_DIR)
	message(FATAL_ERROR "Headers not found: install libjansson-dev and libdw-dev, or run `make`")
endif()
set(archives)
foreach(name jansson dw elf z)
	find_library(VERBSIM_ARCHIVE_${name} lib${name}.a)
	if(NOT VERBSIM_ARCHIVE_${name})
		message(FATAL_ERROR "lib${name}.a not found: install the static library, or run `make`")
	endif()
	list(APPEND archives ${VERBSIM_ARCHIVE_${name}})
endforeach()
# Which of these elfutils uses depends on how it was built. The linker takes nothing from the others.
foreach(name lzma bz2 zstd)
	find_library(VERBSIM_ARCHIVE_${name} lib${name}.a)
	if(VERBSIM_ARCHIVE_${name})
		list(APPEND archives ${VERBSIM_ARCHIVE_${name}})
	endif()
endforeach()
add_library(cli_archives INTERFACE)
target_link_libraries(cli_archives INTERFACE ${archives} vs_elfutils_compat)
target_include_directories(cli_archives SYSTEM INTERFACE ${JANSSON_INCLUDE_DIR} ${ELFUTILS_INCLUDE_DIR})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(verbsim ${sources})
target_link_libraries(verbsim PRIVATE vs_kernel cli_archives ${CMAKE_DL_LIBS})
target_compile_definitions(verbsim PRIVATE VERBSIM_PRIVATE_DIR="${VERBSIM_PRIVATE_DIR}")
set_target_properties(verbsim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Sanitized libraries can be preloaded into an ordinary program only after ASan's runtime.
if(VERBSIM_SANITIZE MATCHES address AND CMAKE_C_COMPILER_ID STREQUAL GNU)
	execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
		OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
	get_filename_component(runtime "${runtime}" REALPATH)
	target_compile_definitions(verbsim PRIVATE VERBSIM_SANITIZER_RUNTIME="${runtime}")
endif()

configure_file(pcap/verbsim.lua ${PROJECT_BINARY_DIR}/share/verbsim/verbsim.lua COPYONLY)
install(FILES pcap/verbsim.lua DESTINATION share/verbsim)
install(TARGETS verbsim RUNTIME DESTINATION bin)

configure_file(remote-shell ${PROJECT_BINARY_DIR}/${VERBSIM_PRIVATE_DIR}/remote-shell COPYONLY)
install(PROGRAMS remote-shell DESTINATION ${VERBSIM_PRIVATE_DIR})
