# rdma_cm from outside: programs on an unmodified librdmacm, for each adapter that has it.
set(CMAKE_SKIP_BUILD_RPATH ON)
find_library(SYSTEM_RDMACM_LIBRARY rdmacm)
if(NOT SYSTEM_RDMACM_LIBRARY)
	verbsim_test(cm cm sh -c "echo 'skipped: librdmacm-dev is missing' && exit 77")
	return()
endif()

add_library(cm_test_support STATIC ids.c)
target_link_libraries(cm_test_support PUBLIC test_support test_traits ${SYSTEM_RDMACM_LIBRARY})
target_compile_definitions(cm_test_support PRIVATE
	WITH_PROVIDER_PATH="${with_provider}" PEER_PATH="${CMAKE_CURRENT_BINARY_DIR}/cm_peer")

add_executable(cm_peer peer.c)
target_link_libraries(cm_peer PRIVATE cm_test_support)

foreach(subject addresses channels commands connections datagrams faults peers probing remote
	silence unsupported)
	add_executable(cm_${subject} test_${subject}.c)
	target_link_libraries(cm_${subject} PRIVATE cm_test_support ${CMAKE_DL_LIBS})
	add_dependencies(cm_${subject} cm_peer)
endforeach()
target_link_libraries(cm_peers PRIVATE test_hang_ups)

function(cm_suite subject model provider)
	verbsim_test(cm.${subject}.${model}.${provider} cm
		${with_provider} ${provider} --device ${model} -- $<TARGET_FILE:cm_${subject}>)
endfunction()

# cm_model(MODEL PROVIDER...): the providers are those that can drive the model's RC QPs.
function(cm_model model)
	foreach(provider ${ARGN})
		foreach(subject addresses channels connections datagrams peers)
			cm_suite(${subject} ${model} ${provider})
		endforeach()
		verbsim_test(cm.clients.${model}.${provider} cm
			${PROJECT_SOURCE_DIR}/tests/clients/rdmacm ${model} ${provider})
	endforeach()
	cm_suite(commands ${model} builtin)
	cm_suite(faults ${model} builtin)
	cm_suite(silence ${model} builtin)
	verbsim_test(cm.remote.${model} cm ${on_network} loopback
		${with_provider} builtin --device ${model}
		--link udp --addr 127.0.0.1 -- $<TARGET_FILE:cm_remote>)
endfunction()

foreach(model ${RC_MODELS})
	if(model IN_LIST DISTRO_MODELS)
		cm_model(${model} builtin system conda)
	else()
		cm_model(${model} builtin conda)
	endif()
endforeach()
cm_suite(probing hfi1 builtin)
cm_suite(probing hfi1 conda)

foreach(provider builtin system conda)
	cm_suite(unsupported efa ${provider})
endforeach()
