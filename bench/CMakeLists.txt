# What bench/run needs beside third-party tools.
foreach(program idle write_bw)
	verbsim_client(${program} ${program}.c)
	target_link_libraries(${program} PRIVATE vs_pair)
endforeach()
