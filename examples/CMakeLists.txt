foreach(example efa_rdma_read efa_rdma_write efa_wide_wqe mana_rc)
	verbsim_client(${example} ${example}.c)
endforeach()
