# What Linux's RDMA core does for every adapter.
set(CMAKE_SKIP_BUILD_RPATH ON)

add_library(core_support STATIC dma_buf.c method.c)
target_link_libraries(core_support PUBLIC test_fixture)

# core_suite(SUBJECT MODELS PROVIDERS): runs test_SUBJECT.c with two adapters, which are two hosts.
function(core_suite subject models providers)
	add_executable(core_${subject} test_${subject}.c)
	target_link_libraries(core_${subject} PRIVATE core_support)
	foreach(model ${models})
		foreach(provider ${providers})
			verbsim_test(core.${subject}.${model}.${provider} core ${with_provider} ${provider}
				--device ${model} --device ${model},addr=127.0.0.2 --
				$<TARGET_FILE:core_${subject}>)
		endforeach()
	endforeach()
endfunction()

core_suite(dma_buf "${MODELS}" "builtin;conda")
core_suite(driver_data "efa;mana" builtin)
core_suite(limits "${MODELS}" builtin)
core_suite(locked_memory "${MODELS}" "builtin;conda")
core_suite(methods "${MODELS}" builtin)
core_suite(sysfs "${MODELS}" builtin)

verbsim_test(core.dma_buf.roce.checked core ${on_two_hosts} roce local --check --
	$<TARGET_FILE:core_dma_buf> bytes_*)
verbsim_test(core.dma_buf.mana.udp core ${on_two_hosts} mana udp --
	$<TARGET_FILE:core_dma_buf> bytes_*)
verbsim_test(core.limits.efa.raised core ${with_provider} builtin
	--device efa,max_pd=300,max_ah=1100,max_cq=600,max_qp=260,max_mr_size=100G --
	$<TARGET_FILE:core_limits> processes_share_*)

add_executable(register_memory register_memory.c)
target_link_libraries(register_memory PRIVATE test_fixture)

verbsim_test(core.options core ${CMAKE_CURRENT_SOURCE_DIR}/options)
foreach(model ${MODELS})
	verbsim_test(core.rdma_tool.${model} core ${CMAKE_CURRENT_SOURCE_DIR}/rdma-tool ${model})
endforeach()
