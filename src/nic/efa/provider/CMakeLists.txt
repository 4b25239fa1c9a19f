# The built-in libefa.so.1.
verbsim_builtin_library(verbsim_efa efa ${CMAKE_CURRENT_SOURCE_DIR}/libefa.map)
target_link_libraries(verbsim_efa PUBLIC verbsim_ibverbs)
target_compile_options(verbsim_efa PRIVATE -fno-plt) # one jump fewer for each doorbell call
