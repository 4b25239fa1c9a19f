# The small client library that the demo, the benchmarks and the tests share.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(vs_pair STATIC ${sources})
target_include_directories(vs_pair PUBLIC ${PROJECT_SOURCE_DIR}/tools)
target_link_libraries(vs_pair PUBLIC vs_util verbsim_ibverbs ${VERBSIM_DIRECT_TARGETS})
