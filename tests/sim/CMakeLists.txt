# The transports on a simulated network. A rig stands in for a transport's adapter, and checks every
# call that it gets. schedule.h tells how to replay a seed.
add_library(sim STATIC network.c schedule.c trace.c rc_job.c rc_rig.c srd_rig.c tid_rig.c)
target_link_libraries(sim PUBLIC vs_transport test_support)

file(GLOB sources CONFIGURE_DEPENDS test_*.c)
foreach(source ${sources})
	get_filename_component(name ${source} NAME_WE)
	string(REGEX REPLACE "^test_" "" subject ${name})
	add_executable(sim_${subject} ${source})
	target_link_libraries(sim_${subject} PRIVATE sim)
	verbsim_test(sim.${subject} sim $<TARGET_FILE:sim_${subject}>)
endforeach()
