# The built-in roce provider. libibverbs loads it by the driver's name, which is Soft-RoCE's.
verbsim_builtin_library(verbsim_roce rxe ${CMAKE_CURRENT_SOURCE_DIR}/librxe.map)
target_link_libraries(verbsim_roce PUBLIC verbsim_ibverbs)
target_compile_options(verbsim_roce PRIVATE -fno-plt) # one jump fewer for each doorbell call
