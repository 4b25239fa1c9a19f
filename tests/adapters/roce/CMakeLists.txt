# What only roce does: programs on the public verbs, each run on three providers. The run has two
# adapters, so that one program can be both ends of a connection between hosts.
#
# A comment that starts with a number names one of the 30 behaviours that roce shares with
# Soft-RoCE, or has in a changed form. One that starts with "Departure" is for a row of the table in
# docs/roce.md. RoCE's addressing is tested in features/addressing.
set(CMAKE_SKIP_BUILD_RPATH ON)

add_library(roce_test_support STATIC operations.c)
target_link_libraries(roce_test_support PUBLIC test_fixture)

# roce_suite(SUBJECT [BUILTIN_ONLY] [FAULTY] [UDP] [OPTIONS...]): test_SUBJECT.c.
function(roce_suite subject)
	cmake_parse_arguments(suite "BUILTIN_ONLY;FAULTY;UDP" "" OPTIONS ${ARGN})
	set(program -- $<TARGET_FILE:roce_${subject}>)
	set(run --device roce --device roce,addr=127.0.0.2 ${suite_OPTIONS} ${program})

	add_executable(roce_${subject} test_${subject}.c)
	target_link_libraries(roce_${subject} PRIVATE roce_test_support)
	foreach(provider builtin system conda)
		if(provider STREQUAL builtin OR NOT suite_BUILTIN_ONLY)
			verbsim_test(roce.${subject}.${provider} roce ${with_provider} ${provider} ${run})
		endif()
	endforeach()
	if(suite_FAULTY)
		verbsim_test(roce.${subject}.faulty roce env TEST_LOSSY=1 ${with_provider} builtin
			--fault loss=2% --fault dup=2% --fault reorder=5% --seed 1 ${run})
	endif()
	if(suite_UDP)
		verbsim_test(roce.${subject}.udp roce ${on_two_hosts} roce udp ${program})
	endif()
endfunction()

roce_suite(queries OPTIONS --device roce,addr=127.0.0.3,max_cqe=32767)
roce_suite(posting FAULTY UDP)
roce_suite(queues)
roce_suite(datagrams OPTIONS --device roce,addr=fd00::3 --device roce,addr=fd00::4)
roce_suite(errors FAULTY UDP)
roce_suite(windows FAULTY UDP)
roce_suite(atomics FAULTY UDP)
roce_suite(on_demand FAULTY UDP)
roce_suite(card_verbs BUILTIN_ONLY FAULTY UDP)

verbsim_test(roce.options roce ${CMAKE_CURRENT_SOURCE_DIR}/options)
foreach(provider builtin system conda)
	verbsim_test(roce.findings.${provider} roce ${CMAKE_CURRENT_SOURCE_DIR}/findings ${provider})
endforeach()
