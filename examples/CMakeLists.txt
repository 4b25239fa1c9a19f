foreach(example efa_rdma_read efa_rdma_write efa_wide_wqe mana_rc hfi1_tid_rdma
	bug_early_reuse bug_ignored_status bug_last_byte bug_missing_receive bug_poll_then_arm
	bug_reply_first bug_srd_order)
	verbsim_client(${example} ${example}.c)
endforeach()
target_link_options(bug_poll_then_arm PRIVATE -pthread)

find_library(SYSTEM_RDMACM_LIBRARY rdmacm)
if(SYSTEM_RDMACM_LIBRARY)
	verbsim_client(hello hello.c)
	target_link_libraries(hello PRIVATE ${SYSTEM_RDMACM_LIBRARY})
endif()
