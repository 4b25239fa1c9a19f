set(CMAKE_SKIP_BUILD_RPATH ON)

# The wrappers and the kernel layer, over a driver that does as the test says.
add_library(kernel_mock STATIC mock_adapter.c requests.c)
target_link_libraries(kernel_mock PUBLIC vs_kernel test_support)
foreach(subject commands objects events descriptors memory)
	add_executable(kernel_${subject} test_${subject}.c)
	target_link_libraries(kernel_${subject} PRIVATE vs_wrappers kernel_mock)
	verbsim_test(kernel.${subject} unit $<TARGET_FILE:kernel_${subject}>)
endforeach()
