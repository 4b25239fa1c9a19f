# The parts of the built-in libraries and the hooks that need no device.
find_library(SYSTEM_IBVERBS_LIBRARY ibverbs REQUIRED)

# verbs_unit(SUBJECT [SOURCE...]): test_SUBJECT.c, with these files from src/.
function(verbs_unit subject)
	list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/src/)
	add_executable(verbs_${subject} test_${subject}.c ${ARGN})
	target_link_libraries(verbs_${subject} PRIVATE vs_util cmocka)
	verbsim_test(verbs.${subject} unit $<TARGET_FILE:verbs_${subject}>)
endfunction()

verbs_unit(detour)
verbs_unit(request_ids nic/efa/provider/request_ids.c)
verbs_unit(core)
target_link_libraries(verbs_core PRIVATE verbsim_ibverbs ${CMAKE_DL_LIBS})
target_compile_definitions(verbs_core PRIVATE SYSTEM_IBVERBS="${SYSTEM_IBVERBS_LIBRARY}")
