# libFuzzer targets, which `make fuzz` builds and ./run runs. Any other build only compiles them.
option(VERBSIM_FUZZ "Link the fuzz targets; needs clang and VERBSIM_SANITIZE" OFF)

add_library(fuzz_support STATIC datagrams.c input.c jobs.c packet_damage.c scratch.c text.c)
target_link_libraries(fuzz_support PUBLIC sim vs_kernel)

# For the targets that run whole adapters. live/machine.h and live/arena.h tell what is wrapped, and why.
file(GLOB sources CONFIGURE_DEPENDS live/*.c)
add_library(fuzz_live OBJECT ${sources})
target_link_libraries(fuzz_live PUBLIC fuzz_support)
foreach(name clock_gettime entropy_draw engine_thread_start engine_thread_wake engine_thread_join
	user_read user_write user_write_padded user_check_writable user_pin
	local_link_receive shared_memory_send process_vm_writev)
	target_link_options(fuzz_live INTERFACE LINKER:--wrap=${name})
endforeach()
set(live_targets efa hand_over hfi1 local_link mana netlink rdma_cm roce uverbs)

if(VERBSIM_FUZZ)
	set(cli_parsers addresses.c options.c run_options.c pcap/frames.c pcap/journal.c pcap/pcapng.c
		quoting.c report/findings.c report/frames.c trace/arrows.c trace/spans.c)
	list(TRANSFORM cli_parsers PREPEND ${PROJECT_SOURCE_DIR}/src/cli/)
	add_library(fuzz_cli STATIC ${cli_parsers})
	target_link_libraries(fuzz_cli PUBLIC vs_config cli_archives)
	target_link_libraries(fuzz_support PUBLIC fuzz_cli)
	# There are many programs to link, and lld is quicker.
	find_program(LLD_PROGRAM ld.lld)
	if(LLD_PROGRAM)
		add_link_options(-fuse-ld=lld)
	endif()
	# Only the product's coverage guides the search.
	foreach(library vs_link vs_transport vs_check vs_nic vs_config vs_kernel fuzz_cli)
		target_compile_options(${library} PRIVATE -fsanitize=fuzzer-no-link)
	endforeach()
endif()

add_custom_target(fuzzers)
file(GLOB sources CONFIGURE_DEPENDS fuzz_*.c)
foreach(source ${sources})
	get_filename_component(name ${source} NAME_WE)
	string(REPLACE fuzz_ "" subject ${name})
	if(VERBSIM_FUZZ)
		add_executable(${name} ${source})
		target_link_options(${name} PRIVATE -fsanitize=fuzzer)
	else()
		add_library(${name} OBJECT ${source})
	endif()
	target_link_libraries(${name} PRIVATE fuzz_support)
	if(subject IN_LIST live_targets)
		target_link_libraries(${name} PRIVATE fuzz_live)
	endif()
	add_dependencies(fuzzers ${name})
endforeach()
target_link_options(fuzz_hand_over PRIVATE LINKER:--wrap=udp_port_receive)
target_link_libraries(fuzz_reports PRIVATE cli_archives)
