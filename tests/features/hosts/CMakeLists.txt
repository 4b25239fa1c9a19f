# --hosts, `verbsim on` and `verbsim pair`. tests/clients has MPI and other outside programs on them.
set(CMAKE_SKIP_BUILD_RPATH ON)

add_executable(hosts_identity test_identity.c)
target_link_libraries(hosts_identity PRIVATE test_support)
foreach(provider builtin system)
	verbsim_test(hosts.identity.${provider} hosts
		${with_provider} ${provider} --hosts 3 --addr 127.67.0.11
		--device roce --device hfi1,addr=127.67.1.11
		-- verbsim on host1 $<TARGET_FILE:hosts_identity>)
endforeach()

add_executable(greeter greeter.c)
target_include_directories(greeter PRIVATE ${PROJECT_SOURCE_DIR}/tools)

verbsim_client(mesh mesh.c)
target_link_libraries(mesh PRIVATE test_pair)

foreach(subject runs on launchers pair pair-signals partition)
	verbsim_test(hosts.${subject} hosts ${CMAKE_CURRENT_SOURCE_DIR}/${subject})
endforeach()
