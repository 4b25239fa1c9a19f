# `make test` runs these as they are, and `make races` under ThreadSanitizer.
add_executable(test_lock test_lock.c)
target_link_libraries(test_lock PRIVATE vs_util cmocka)
verbsim_test(threads.lock threads $<TARGET_FILE:test_lock>)

add_custom_target(thread_tests)
add_dependencies(thread_tests test_lock)
if(NOT TARGET life_stories)
	return() # which has left a test that says why
endif()

add_library(one_view OBJECT one_view.c)
target_include_directories(one_view PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(one_view PRIVATE -fno-sanitize=thread)

verbsim_client(bustle bustle.c crowd.c)
target_link_libraries(bustle PRIVATE life_stories)
if(VERBSIM_SANITIZE STREQUAL thread)
	target_link_libraries(bustle PRIVATE one_view ${CMAKE_DL_LIBS})
endif()
add_dependencies(thread_tests bustle verbsim verbsim_preload verbsim_names verbsim_mana verbsim_hfi1)

# bustle_test(MODEL LINK [--check])
function(bustle_test model link)
	string(REPLACE -- "" variant "${ARGN}")
	string(JOIN . name threads ${model} ${link} ${variant})
	verbsim_test(${name} threads ${on_two_hosts}
		${model} ${link} ${ARGN} -- $<TARGET_FILE:bustle> ${model} 200)
endfunction()

foreach(model ${MODELS})
	bustle_test(${model} local)
	bustle_test(${model} udp)
	bustle_test(${model} local --check)
endforeach()
