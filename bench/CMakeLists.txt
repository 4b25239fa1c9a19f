# What bench/run needs beside third-party tools.
foreach(program idle vm_write write_bw write_lat)
	verbsim_client(${program} ${program}.c)
	target_link_libraries(${program} PRIVATE vs_pair)
endforeach()
