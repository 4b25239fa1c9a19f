# The built-in hfi1 provider, which has no direct verbs: only libibverbs loads it.
verbsim_builtin_library(verbsim_hfi1 hfi1 ${CMAKE_CURRENT_SOURCE_DIR}/libhfi1.map)
target_link_libraries(verbsim_hfi1 PUBLIC verbsim_ibverbs)
target_compile_options(verbsim_hfi1 PRIVATE -fno-plt) # one jump fewer for each doorbell call
