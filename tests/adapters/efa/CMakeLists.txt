# EFA from outside: programs on the public verbs, each run on three providers.
set(CMAKE_SKIP_BUILD_RPATH ON)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(efa_test_support STATIC ${support_sources})
target_link_libraries(efa_test_support PUBLIC test_fixture)

# Position-independent, so that a verb that the linked libefa lacks is still looked up at run time.
function(efa_program name)
	add_executable(${name} ${ARGN})
	target_link_libraries(${name} PRIVATE efa_test_support ${CMAKE_DL_LIBS} -pie)
endfunction()

# efa_suite(SUBJECT [BOTH_COPY_MODES] [USES_RINGS] [DEVICES...]): test_SUBJECT.c, on these devices or
# one `efa`. A distribution's libefa is too old to reveal its rings.
function(efa_suite subject)
	cmake_parse_arguments(suite "BOTH_COPY_MODES;USES_RINGS" "" DEVICES ${ARGN})
	if(NOT suite_DEVICES)
		set(suite_DEVICES efa)
	endif()
	list(TRANSFORM suite_DEVICES PREPEND "--device;")
	set(run ${suite_DEVICES} -- $<TARGET_FILE:efa_${subject}>)

	efa_program(efa_${subject} test_${subject}.c)
	add_dependencies(efa_${subject} test_peer)
	set(providers builtin conda)
	if(NOT suite_USES_RINGS)
		list(APPEND providers system)
	endif()
	foreach(provider ${providers})
		verbsim_test(efa.${subject}.${provider} efa ${with_provider} ${provider} ${run})
	endforeach()
	if(suite_BOTH_COPY_MODES)
		verbsim_test(efa.${subject}.two_copies efa
			env VERBSIM_SINGLE_COPY=0 ${with_provider} builtin ${run})
	endif()
endfunction()


efa_suite(queries)
efa_suite(handshake)
efa_suite(creation)
efa_suite(capabilities DEVICES efa efa,rdma_read=off efa,rdma_write=off efa,wide_wqe=off
	efa,unsolicited_write_recv=off)
efa_suite(profiles DEVICES efa,profile=v1 efa,profile=v2 efa,profile=v3 efa,profile=v4
	efa,profile=v1,rdma_read=on)
efa_suite(states)
efa_suite(posting)
efa_suite(formats USES_RINGS)
efa_suite(send BOTH_COPY_MODES)
efa_suite(rdma BOTH_COPY_MODES)
efa_suite(direct BOTH_COPY_MODES USES_RINGS)
efa_suite(garbage USES_RINGS)
efa_suite(events BOTH_COPY_MODES)
efa_suite(teardown BOTH_COPY_MODES)
efa_suite(processes BOTH_COPY_MODES)
efa_suite(hosts BOTH_COPY_MODES DEVICES efa efa)
efa_suite(outages BOTH_COPY_MODES)
target_link_libraries(efa_outages PRIVATE test_hang_ups)
efa_suite(faults BOTH_COPY_MODES)
efa_suite(threads BOTH_COPY_MODES)
efa_suite(counters BOTH_COPY_MODES DEVICES efa efa)

file(GLOB transcript_sources CONFIGURE_DEPENDS differential/*.c)
efa_program(efa_transcript ${transcript_sources})
verbsim_test(efa.differential efa ${CMAKE_CURRENT_SOURCE_DIR}/differential/compare
	${with_provider} $<TARGET_FILE:efa_transcript>)

efa_program(efa_udp test_udp.c)
add_dependencies(efa_udp test_peer)
verbsim_test(efa.udp efa ${on_network} loopback ${with_provider} builtin --device efa --device efa
	-- $<TARGET_FILE:efa_udp>)

# library_suite(SUBJECT PROVIDER...): test_SUBJECT.c, which is about these providers' libraries.
function(library_suite subject)
	efa_program(efa_${subject} test_${subject}.c)
	foreach(provider ${ARGN})
		verbsim_test(efa.${subject}.${provider} verbs
			${with_provider} ${provider} --device efa -- $<TARGET_FILE:efa_${subject}>)
	endforeach()
endfunction()

library_suite(hooks system conda)
library_suite(misuse builtin)
# A distribution's libefa may be older than the field that this is about.
library_suite(old_driver builtin conda)
library_suite(objects builtin conda)
