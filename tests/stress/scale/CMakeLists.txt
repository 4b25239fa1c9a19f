# The quick sizes. tests/stress/soak/jobs/scale has the full ones, and measures growth.
find_library(SYSTEM_RDMACM_LIBRARY rdmacm)
if(NOT SYSTEM_RDMACM_LIBRARY)
	verbsim_test(scale scale sh -c "echo 'skipped: librdmacm-dev is missing' && exit 77")
	return()
endif()

set(CMAKE_SKIP_BUILD_RPATH ON)

verbsim_client(scale connections.c figures.c qp_set.c main.c memory.c processes.c qps.c workload.c)
target_link_libraries(scale PRIVATE test_pair test_fixture ${SYSTEM_RDMACM_LIBRARY})
# vs_pair brings our libibverbs, which lacks the private symbols of the fixture's libefa.
target_link_options(scale PRIVATE LINKER:--allow-shlib-undefined)

foreach(subject counts depths)
	add_executable(scale_${subject} test_${subject}.c)
	target_link_libraries(scale_${subject} PRIVATE test_fixture)
	foreach(model ${MODELS})
		# This bounds the queues that test_depths.c fills.
		string(REPLACE roce roce,max_cqe=32767 device ${model})
		verbsim_test(scale.${subject}.${model} scale
			${with_provider} builtin --device ${device}
			-- $<TARGET_FILE:scale_${subject}>)
	endforeach()
endforeach()

# scale_test(MODEL LINK WORKLOAD COUNT): see ./run.
function(scale_test model link workload count)
	verbsim_test(scale.${workload}.${model}.${link} scale
		${CMAKE_CURRENT_SOURCE_DIR}/run ${model} ${link} ${workload} ${count})
endfunction()

foreach(link local udp)
	scale_test(efa ${link} qps 256)
	scale_test(mana ${link} qps 3000)
	scale_test(hfi1 ${link} qps 3000)
	scale_test(hfi1 ${link} long-writes 100)
	foreach(model ${MODELS})
		scale_test(${model} ${link} write 33554432)
	endforeach()
endforeach()
foreach(model ${MODELS})
	scale_test(${model} local regions 6000)
endforeach()
foreach(model ${RC_MODELS})
	scale_test(${model} local cqs 1000)
	scale_test(${model} local connections 1500)
endforeach()
scale_test(roce local qps 3000)
scale_test(roce local all-slots 254)
scale_test(efa local all-slots 256)
scale_test(mana local all-slots 255)
scale_test(hfi1 local all-slots 253)
