find_path(JANSSON_INCLUDE_DIR jansson.h)
find_library(JANSSON_LIBRARY jansson)
if(NOT JANSSON_INCLUDE_DIR OR NOT JANSSON_LIBRARY)
	message(FATAL_ERROR "jansson not found: install libjansson-dev, or run `make`")
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(verbsim ${sources})
target_include_directories(verbsim SYSTEM PRIVATE ${JANSSON_INCLUDE_DIR})
# A sanitized build has no link-time optimisation, so the command can link libverbsim.so's copy of
# the layers. That saves compiling them twice.
if(VERBSIM_SANITIZE)
	set(layers vs_all_layers)
else()
	set(layers vs_kernel)
endif()
target_link_libraries(verbsim PRIVATE ${layers} ${JANSSON_LIBRARY} ${CMAKE_DL_LIBS})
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
