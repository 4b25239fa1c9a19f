# `make test` runs these as they are, and `make races` under ThreadSanitizer.
add_executable(test_lock test_lock.c)
target_link_libraries(test_lock PRIVATE vs_util cmocka)
verbsim_test(threads.lock threads $<TARGET_FILE:test_lock>)

add_custom_target(thread_tests)
add_dependencies(thread_tests test_lock)
if(NOT TARGET lifecycle_scenarios)
	return() # which has left a test that says why
endif()

add_library(one_view OBJECT one_view.c)
target_include_directories(one_view PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(one_view PRIVATE -fno-sanitize=thread)

verbsim_client(concurrent_verbs concurrent_verbs.c shared_queues.c)
target_link_libraries(concurrent_verbs PRIVATE lifecycle_scenarios)
verbsim_client(own_queues own_queues.c)
target_link_libraries(own_queues PRIVATE traffic_rounds Threads::Threads)
if(VERBSIM_SANITIZE STREQUAL thread)
	target_link_libraries(concurrent_verbs PRIVATE one_view ${CMAKE_DL_LIBS})
	target_link_libraries(own_queues PRIVATE one_view ${CMAKE_DL_LIBS})
endif()
add_dependencies(thread_tests concurrent_verbs own_queues verbsim verbsim_preload verbsim_names
	${provider_targets})

# concurrent_verbs_test(MODEL LINK [--check])
function(concurrent_verbs_test model link)
	string(REPLACE -- "" variant "${ARGN}")
	string(JOIN . name threads ${model} ${link} ${variant})
	verbsim_test(${name} threads ${on_two_hosts}
		${model} ${link} ${ARGN} -- $<TARGET_FILE:concurrent_verbs> ${model} 200)
endfunction()

foreach(model ${MODELS})
	concurrent_verbs_test(${model} local)
	concurrent_verbs_test(${model} udp)
	concurrent_verbs_test(${model} local --check)
endforeach()

verbsim_client(peer_without_descriptors peer_without_descriptors.c)
target_link_libraries(peer_without_descriptors PRIVATE vs_pair Threads::Threads)

foreach(model ${MODELS})
	string(REPLACE efa-rc srd kind ${model}-rc)
	foreach(peer alone forked)
		verbsim_test(threads.own-queues.${kind}.${peer} threads
			${CMAKE_CURRENT_SOURCE_DIR}/own-queues ${kind} ${peer})
	endforeach()
	verbsim_test(local.peer-without-descriptors.${kind} local ${with_provider}
		builtin --device ${model} -- $<TARGET_FILE:peer_without_descriptors> ${kind})
endforeach()
