# Buggy programs beyond those in examples/, and two others for hunt to run. ./bugs.sh lists the
# bugs, and the long job `hunt` measures how surely each is found.
foreach(program bug_early_dereg bug_early_destroy bug_held_event bug_late_receive bug_no_credits
	bug_stale_cache bug_two_qps bug_unchecked_mr bug_unsignaled bug_wrong_psn short_timeout
	srd_no_receive)
	verbsim_client(${program} ${program}.c)
	target_include_directories(${program} PRIVATE ${PROJECT_SOURCE_DIR}/examples)
endforeach()
target_link_libraries(bug_held_event PRIVATE ${SYSTEM_RDMACM_LIBRARY})
target_link_options(bug_no_credits PRIVATE -pthread)

foreach(subject finding command hangs)
	verbsim_test(hunt.${subject} hunt ${CMAKE_CURRENT_SOURCE_DIR}/${subject})
endforeach()
