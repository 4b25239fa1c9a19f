foreach(example efa_rdma_read efa_rdma_write efa_wide_wqe mana_rc hfi1_tid_rdma)
	verbsim_client(${example} ${example}.c)
endforeach()
