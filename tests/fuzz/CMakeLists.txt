# libFuzzer targets, which `make fuzz` builds and ./run runs. Any other build only compiles them.
option(VERBSIM_FUZZ "Link the fuzz targets; needs clang and VERBSIM_SANITIZE" OFF)

add_library(fuzz_support STATIC datagrams.c input.c jobs.c meddler.c)
target_link_libraries(fuzz_support PUBLIC sim)
add_custom_target(fuzzers)

if(VERBSIM_FUZZ)
	# The rest of that layer is not needed, and would double the time that this takes to build.
	add_library(fuzz_roce_framing STATIC
		${PROJECT_SOURCE_DIR}/src/nic/ib/icrc.c ${PROJECT_SOURCE_DIR}/src/nic/ib/roce_udp.c)
	target_link_libraries(fuzz_roce_framing PUBLIC vs_transport ${CMAKE_DL_LIBS})
	target_link_libraries(fuzz_support PUBLIC fuzz_roce_framing)
	# Only the product's coverage guides the search.
	foreach(library vs_fabric vs_transport fuzz_roce_framing)
		target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
	endforeach()
endif()

file(GLOB sources CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${sources})
	get_filename_component(name ${source} NAME_WE)
	if(VERBSIM_FUZZ)
		add_executable(${name} ${source})
		target_link_options(${name} PRIVATE -fsanitize=fuzzer)
	else()
		add_library(${name} OBJECT ${source})
	endif()
	target_link_libraries(${name} PRIVATE fuzz_support)
	add_dependencies(fuzzers ${name})
endforeach()
