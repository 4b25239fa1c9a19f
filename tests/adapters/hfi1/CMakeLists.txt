# What only hfi1 does: programs on the public verbs, each run on three providers. The run has two
# adapters, so that one program can be both ends of a connection between hosts.
set(CMAKE_SKIP_BUILD_RPATH ON)

# hfi1_suite(SUBJECT [UNHOOKED] [BOTH_COPY_MODES] [FAULTY] [OPTIONS...]): test_SUBJECT.c.
function(hfi1_suite subject)
	cmake_parse_arguments(suite "UNHOOKED;BOTH_COPY_MODES;FAULTY" "" OPTIONS ${ARGN})
	set(run --device hfi1 --device hfi1,addr=127.0.0.2 ${suite_OPTIONS}
		-- $<TARGET_FILE:hfi1_${subject}>)

	add_executable(hfi1_${subject} test_${subject}.c)
	target_link_libraries(hfi1_${subject} PRIVATE test_fixture)
	foreach(provider builtin system conda)
		verbsim_test(hfi1.${subject}.${provider} hfi1 ${with_provider} ${provider} ${run})
	endforeach()
	if(suite_UNHOOKED)
		verbsim_test(hfi1.${subject}.unhooked hfi1
			env TEST_UNHOOKED=1 ${with_provider} system ${run})
	endif()
	if(suite_BOTH_COPY_MODES)
		verbsim_test(hfi1.${subject}.two_copies hfi1
			env VERBSIM_SINGLE_COPY=0 ${with_provider} builtin ${run})
	endif()
	if(suite_FAULTY)
		verbsim_test(hfi1.${subject}.faulty hfi1 ${with_provider} builtin
			--fault loss=2% --fault dup=2% --fault reorder=5% --seed 1 ${run})
	endif()
endfunction()

hfi1_suite(queries OPTIONS
	--device hfi1,addr=127.0.0.3,max_qp_wrs=0xffffffff
	--device hfi1,addr=127.0.0.4,max_qp_wrs=0xfffffffe
	--device hfi1,addr=127.1.193.5,max_qp_wrs=100)
hfi1_suite(creation)
hfi1_suite(quirks UNHOOKED)
hfi1_suite(loopback UNHOOKED)
verbsim_test(hfi1.loopback.udp hfi1 ${on_two_hosts} hfi1 udp -- $<TARGET_FILE:hfi1_loopback>)
hfi1_suite(rings)
hfi1_suite(commands)

verbsim_test(hfi1.options hfi1 ${CMAKE_CURRENT_SOURCE_DIR}/options)

hfi1_suite(tid UNHOOKED BOTH_COPY_MODES FAULTY)
hfi1_suite(tid_errors)
foreach(case builtin.converted builtin.ordinary builtin.faults builtin.example
	distro.converted conda.example)
	string(REPLACE . ";" arguments ${case})
	verbsim_test(hfi1.tid_clients.${case} hfi1 ${CMAKE_CURRENT_SOURCE_DIR}/tid-clients ${arguments})
endforeach()

add_executable(hfi1_tid_udp test_tid_udp.c)
target_link_libraries(hfi1_tid_udp PRIVATE test_fixture)
foreach(case loopback.program loopback.copies loopback.window loopback.narrow loopback.faults
	loopback.capture loopback.processes mtu1500+small.perftest mtu9000+ipv6+loss.perftest)
	string(REPLACE . ";${CMAKE_CURRENT_SOURCE_DIR}/tid-udp;" arguments ${case})
	verbsim_test(hfi1.tid_udp.${case} hfi1 ${on_network} ${arguments})
endforeach()
