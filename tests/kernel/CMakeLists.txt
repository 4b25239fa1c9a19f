set(CMAKE_SKIP_BUILD_RPATH ON)
set(with_provider ${PROJECT_SOURCE_DIR}/tests/support/with-provider)

add_library(kernel_test_support STATIC census.c)
target_link_libraries(kernel_test_support PUBLIC test_support)

# From inside: the wrappers and the kernel layer, over a driver that does as the test says.
add_library(kernel_mock STATIC mock_adapter.c requests.c)
target_link_libraries(kernel_mock PUBLIC vs_kernel kernel_test_support)
foreach(subject commands objects events descriptors memory)
	add_executable(kernel_${subject} test_${subject}.c)
	target_link_libraries(kernel_${subject} PRIVATE vs_wrappers kernel_mock)
	verbsim_test(kernel.${subject} unit $<TARGET_FILE:kernel_${subject}>)
endforeach()

# From outside, on an EFA.
foreach(subject files netlink processes unaffected)
	add_executable(kernel_${subject} test_${subject}.c)
	target_link_libraries(kernel_${subject} PRIVATE kernel_test_support ${CMAKE_DL_LIBS})
endforeach()

function(kernel_suite name subject provider)
	verbsim_test(kernel.${name} kernel ${with_provider} ${provider} --device efa --device efa --
		$<TARGET_FILE:kernel_${subject}>)
endfunction()

kernel_suite(files files system)
kernel_suite(netlink netlink system)
foreach(provider builtin system conda)
	kernel_suite(processes.${provider} processes ${provider})
endforeach()
foreach(provider builtin system)
	kernel_suite(unaffected.${provider} unaffected ${provider})
endforeach()

if(NOT VERBSIM_SANITIZE)
	verbsim_test(kernel.library kernel
		${CMAKE_CURRENT_SOURCE_DIR}/library $<TARGET_FILE:verbsim_preload>)
endif()
