# Every fault's effect, and whole programs under faults. MPI in tests/clients and
# tests/stress/traffic also run under faults.
set(CMAKE_SKIP_BUILD_RPATH ON)

foreach(subject adapter calls wire)
	add_executable(faults_${subject} test_${subject}.c rig.c)
	target_link_libraries(faults_${subject} PRIVATE test_fixture vs_kernel)
endforeach()

# fault_suite(SUBJECT MODEL PROVIDER LINK [OPTION...]): each has addresses of its own, for UDP's sake.
set(subnet 0)
macro(fault_suite subject model provider link)
	math(EXPR subnet "${subnet} + 1")
	verbsim_test(faults.${subject}.${model}.${provider}.${link} faults
		${with_provider} ${provider} --link ${link} --seed 1 ${ARGN}
		--device ${model},addr=127.66.${subnet}.1 --device ${model},addr=127.66.${subnet}.2
		-- $<TARGET_FILE:faults_${subject}>)
endmacro()

foreach(model ${MODELS})
	fault_suite(wire ${model} builtin local)
	fault_suite(wire ${model} conda udp)
	# The checker must not blame the program for an injected fault.
	fault_suite(adapter ${model} builtin local --check)
	fault_suite(adapter ${model} conda local)
	fault_suite(calls ${model} builtin local --check)
	fault_suite(calls ${model} conda local --fault slow=0)
endforeach()

verbsim_test(faults.command faults ${CMAKE_CURRENT_SOURCE_DIR}/command)

foreach(scenario rping.roce rping.mana rping.hfi1 handshake resync seed libfabric)
	string(REPLACE . ";" arguments ${scenario})
	verbsim_test(faults.${scenario} faults ${CMAKE_CURRENT_SOURCE_DIR}/programs ${arguments})
endforeach()
