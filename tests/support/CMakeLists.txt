# What black-box tests of any adapter share. They link with the distribution's libibverbs and carry
# no run path, so that `verbsim run` alone decides whose libraries they load.
find_library(SYSTEM_IBVERBS_LIBRARY ibverbs REQUIRED)

add_library(test_support STATIC
	bytes.c child.c doorbell_trace.c live_fault.c process_usage.c provider.c raw_uverbs.c
	stats_file.c suite.c verbs.c ${PROJECT_SOURCE_DIR}/tools/pair/pattern.c)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tools
	${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support PUBLIC cmocka ${SYSTEM_IBVERBS_LIBRARY} Threads::Threads
	${CMAKE_DL_LIBS})

# Apart, since it replaces a function of libc's.
add_library(test_hang_ups OBJECT hang_ups.c)
target_link_libraries(test_hang_ups PUBLIC test_support)
