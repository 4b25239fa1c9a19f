# The whole lifecycle of every kind of object, and each call in them failing in turn.
find_library(SYSTEM_RDMACM_LIBRARY rdmacm)
if(NOT SYSTEM_RDMACM_LIBRARY)
	verbsim_test(lifecycle lifecycle sh -c "echo 'skipped: librdmacm-dev is missing' && exit 77")
	return()
endif()

add_library(lifecycle_scenarios STATIC cm_scenario.c scope.c objects.c verbs_scenario.c)
target_include_directories(lifecycle_scenarios PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(lifecycle_scenarios PUBLIC vs_pair test_traits ${SYSTEM_RDMACM_LIBRARY})

add_library(failure_points SHARED interposers.c points.c)
target_include_directories(failure_points PRIVATE
	${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)
target_compile_options(failure_points PRIVATE -U_FORTIFY_SOURCE -fno-builtin)
target_link_libraries(failure_points PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

verbsim_client(sweep sweep.c ${PROJECT_SOURCE_DIR}/tests/support/process_usage.c)
target_link_libraries(sweep PRIVATE lifecycle_scenarios failure_points cmocka ${CMAKE_DL_LIBS})
target_link_options(sweep PRIVATE LINKER:-rpath,${CMAKE_CURRENT_BINARY_DIR})
add_dependencies(sweep verbsim verbsim_preload ${provider_targets})

# Each site's first call. tests/stress/soak/jobs/failures has the other calls and combinations.
function(sweep_test model scenario link)
	verbsim_test(lifecycle.${model}.${scenario}.${link} lifecycle
		${on_two_hosts} ${model} ${link} --
		$<TARGET_FILE:sweep> ${model} ${scenario} 1)
endfunction()

sweep_test(roce verbs local)
sweep_test(efa verbs local)
sweep_test(mana rdma_cm udp)
sweep_test(hfi1 verbs local)
