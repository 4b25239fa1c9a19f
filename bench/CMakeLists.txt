# What bench/run needs beside third-party tools.
foreach(program empty_poll idle instructions threads vm_write write_bw write_lat)
	verbsim_client(${program} ${program}.c)
	target_link_libraries(${program} PRIVATE vs_pair)
endforeach()

target_link_libraries(threads PRIVATE Threads::Threads)
