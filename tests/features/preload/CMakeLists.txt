# What a program finds once verbsim is loaded into it: files, netlink and the libraries' symbols.
set(CMAKE_SKIP_BUILD_RPATH ON)

foreach(subject files netlink processes unaffected)
	add_executable(kernel_${subject} test_${subject}.c)
	target_link_libraries(kernel_${subject} PRIVATE test_support ${CMAKE_DL_LIBS})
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

find_library(SYSTEM_IBVERBS_LIBRARY ibverbs REQUIRED)
get_filename_component(system_libraries ${SYSTEM_IBVERBS_LIBRARY} DIRECTORY)

verbsim_test(verbs.symbols.system verbs ${CMAKE_CURRENT_SOURCE_DIR}/symbols ${system_libraries})
verbsim_test(verbs.symbols.conda verbs ${CMAKE_CURRENT_SOURCE_DIR}/symbols)
