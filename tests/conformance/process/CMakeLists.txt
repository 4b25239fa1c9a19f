# What a process gets from any adapter on Linux. `make test-rxe` checks the answers on Soft-RoCE.
set(CMAKE_SKIP_BUILD_RPATH ON)

add_library(conformance_roles STATIC roles.c ${PROJECT_SOURCE_DIR}/tools/pair/pair.c)
target_link_libraries(conformance_roles PUBLIC test_fixture)

set(host_number 0)
add_custom_target(conformance_suites)

# conformance_suite(NAME VARIANTS SOURCE...): runs test_NAME.c on each adapter. A variant is a kind of
# provider, on the local link, or udp.
function(conformance_suite name variants)
	add_executable(conformance_${name} test_${name}.c ${ARGN})
	target_link_libraries(conformance_${name} PRIVATE conformance_roles)
	add_dependencies(conformance_suites conformance_${name})
	foreach(model ${MODELS})
		foreach(variant ${variants})
			# UDP ports are the machine's, so each test has addresses of its own.
			math(EXPR host_number "${host_number} + 2")
			math(EXPR second "${host_number} + 1")
			string(REPLACE "udp" "builtin;--link;udp" options ${variant})
			verbsim_test(conformance.${name}.${model}.${variant} conformance ${with_provider}
				${options} --device ${model},addr=127.11.0.${host_number}
				--device ${model},addr=127.11.0.${second} --
				$<TARGET_FILE:conformance_${name}>)
			if(name STREQUAL privileges)
				set_tests_properties(conformance.${name}.${model}.${variant} PROPERTIES
					ENVIRONMENT TEST_KEEPS_ROOT=1)
			endif()
		endforeach()
	endforeach()
	set(host_number ${host_number} PARENT_SCOPE)
endfunction()

conformance_suite(memory "builtin;conda;udp" memory_changes.c)
conformance_suite(traffic "builtin;conda;udp")
conformance_suite(all_to_all "builtin;conda;udp")
conformance_suite(process "builtin;conda;udp")
conformance_suite(files "builtin;conda")
conformance_suite(privileges "builtin;conda;udp")

# The checker and fault injection also walk request lists, handle forks and use stack space.
foreach(model ${MODELS})
	verbsim_test(conformance.process.${model}.checked conformance ${with_provider} builtin
		--device ${model} --check --fault loss=0.1%,opcode=any --seed 1 --
		$<TARGET_FILE:conformance_process>)
endforeach()

# These cannot share a process with another sanitizer.
if(NOT VERBSIM_SANITIZE)
	add_executable(conformance_memory_asan test_memory.c memory_changes.c)
	target_link_libraries(conformance_memory_asan PRIVATE conformance_roles)
	target_link_options(conformance_memory_asan PRIVATE -fsanitize=address)
	foreach(model ${MODELS})
		foreach(allocator jemalloc tcmalloc asan)
			verbsim_test(conformance.memory.${model}.${allocator} conformance
				${CMAKE_CURRENT_SOURCE_DIR}/allocators ${model} ${allocator})
		endforeach()
	endforeach()
endif()
