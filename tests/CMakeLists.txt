# The adapters that the generic tests run on. Each also has a row in support/traits.c.
set(MODELS roce efa mana hfi1)

# Those with RC QPs, and so with rdma_cm.
set(RC_MODELS ${MODELS})
list(REMOVE_ITEM RC_MODELS efa)
# Those that the distribution's rdma-core is new enough to drive.
set(DISTRO_MODELS ${MODELS})
list(REMOVE_ITEM DISTRO_MODELS mana)

# For the targets that are built alone, and load these at run time.
set(provider_targets verbsim_libfabric)
foreach(model ${MODELS})
	if(TARGET verbsim_${model})
		list(APPEND provider_targets verbsim_${model})
	endif()
endforeach()

# For the scripts that go through them.
file(GENERATE OUTPUT models CONTENT "$<JOIN:${MODELS},\n>\n")
file(GENERATE OUTPUT rc-models CONTENT "$<JOIN:${RC_MODELS},\n>\n")

set(with_provider ${CMAKE_CURRENT_SOURCE_DIR}/support/with-provider)
set(on_network ${CMAKE_CURRENT_SOURCE_DIR}/support/network)
set(on_two_hosts ${CMAKE_CURRENT_SOURCE_DIR}/support/on-two-hosts)

add_library(cmocka INTERFACE)
target_include_directories(cmocka INTERFACE ${CMOCKA_INCLUDE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(cmocka INTERFACE ${CMOCKA_LIBRARY})

# verbsim_test(NAME LABEL COMMAND...): runs COMMAND through support/run-test, which describes what
# a test may rely on. `make sanitize` builds and runs the tests labelled unit or sim.
function(verbsim_test name label)
	set(command ${ARGN})
	set(limit_s 120)
	if(CMAKE_CROSSCOMPILING_EMULATOR)
		set(limit_s 1200)
		string(REPLACE "$<TARGET_FILE:" "${CMAKE_CROSSCOMPILING_EMULATOR};$<TARGET_FILE:"
			command "${command}")
	endif()
	add_test(NAME ${name}
		COMMAND ${PROJECT_SOURCE_DIR}/tests/support/run-test ${PROJECT_BINARY_DIR} ${command})
	set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77 TIMEOUT ${limit_s})
	if(label MATCHES "^(unit|sim)$")
		file(RELATIVE_PATH suite ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
		set_property(GLOBAL APPEND PROPERTY VERBSIM_SANITIZED_SUITES ${suite})
	endif()
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt */*/CMakeLists.txt)
foreach(suite ${suites})
	get_filename_component(directory ${suite} DIRECTORY)
	add_subdirectory(${directory})
endforeach()

get_property(sanitized_suites GLOBAL PROPERTY VERBSIM_SANITIZED_SUITES)
verbsim_group(self_tests src tools ${sanitized_suites})
