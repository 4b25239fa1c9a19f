# What black-box tests of any adapter share. They link with the distribution's libibverbs and carry
# no run path, so that `verbsim run` alone decides whose libraries they load.
find_library(SYSTEM_IBVERBS_LIBRARY ibverbs REQUIRED)

add_library(test_support STATIC
	bytes.c child.c doorbell_trace.c live_fault.c main.c process_usage.c provider.c raw_uverbs.c
	stats_file.c suite.c verbs.c ${PROJECT_SOURCE_DIR}/tools/pair/pattern.c)
target_include_directories(test_support PUBLIC ${PROJECT_SOURCE_DIR}/tools
	${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(test_support PUBLIC cmocka ${SYSTEM_IBVERBS_LIBRARY} Threads::Threads
	${CMAKE_DL_LIBS})

# Apart, since it replaces a function of libc's.
add_library(test_hang_ups OBJECT hang_ups.c)
target_link_libraries(test_hang_ups PUBLIC test_support ${CMAKE_DL_LIBS})

# Apart, for the programs that do without cmocka.
add_library(test_traits STATIC traits.c)
target_include_directories(test_traits PUBLIC ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/src)

add_library(test_pair STATIC pair_meet.c)
target_include_directories(test_pair PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(test_pair PUBLIC vs_pair)

# See fixture.h.
find_library(SYSTEM_EFA_LIBRARY efa REQUIRED)
add_library(test_fixture STATIC end.c peer.c peer_server.c requests.c)
target_link_libraries(test_fixture PUBLIC test_support test_traits ${SYSTEM_EFA_LIBRARY})
target_link_options(test_fixture INTERFACE LINKER:--as-needed)

add_executable(test_peer peer_main.c)
target_link_libraries(test_peer PRIVATE test_fixture)
set_target_properties(test_peer PROPERTIES SKIP_BUILD_RPATH ON)
