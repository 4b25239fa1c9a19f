find_library(SYSTEM_RDMACM_LIBRARY rdmacm)
if(NOT SYSTEM_RDMACM_LIBRARY)
	verbsim_test(soak soak sh -c "echo 'skipped: librdmacm-dev is missing' && exit 77")
	return()
endif()

verbsim_client(churn_member board.c cm.c member.c ping_pong.c session.c steps.c)
target_include_directories(churn_member PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(churn_member PRIVATE traffic_rounds test_traits
	${SYSTEM_RDMACM_LIBRARY} Threads::Threads)

add_executable(churn_supervisor board.c usage.c supervisor.c runs.c)
target_include_directories(churn_supervisor PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(churn_supervisor PRIVATE vs_util)

foreach(model ${MODELS})
	foreach(link local udp)
		verbsim_test(soak.churn.${model}.${link} soak
			${CMAKE_CURRENT_SOURCE_DIR}/churn ${model} ${link} 2 1)
	endforeach()
endforeach()
