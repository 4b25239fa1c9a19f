# The built-in libraries and the hooks.
find_library(SYSTEM_IBVERBS_LIBRARY ibverbs REQUIRED)
get_filename_component(system_libraries ${SYSTEM_IBVERBS_LIBRARY} DIRECTORY)

verbsim_test(verbs.symbols.system verbs ${CMAKE_CURRENT_SOURCE_DIR}/symbols ${system_libraries})
verbsim_test(verbs.symbols.conda verbs ${CMAKE_CURRENT_SOURCE_DIR}/symbols)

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

# verbs_suite(SUBJECT PROVIDER...): test_SUBJECT.c, on an EFA, with each of these providers.
function(verbs_suite subject)
	efa_program(verbs_${subject} test_${subject}.c)
	set_target_properties(verbs_${subject} PROPERTIES SKIP_BUILD_RPATH ON)
	foreach(provider ${ARGN})
		verbsim_test(verbs.${subject}.${provider} verbs
			${PROJECT_SOURCE_DIR}/tests/support/with-provider ${provider} --device efa
			-- $<TARGET_FILE:verbs_${subject}>)
	endforeach()
endfunction()

verbs_suite(hooks system conda)
verbs_suite(misuse builtin)
verbs_suite(objects builtin conda)
