# The built-in libmana.so.1.
verbsim_builtin_library(verbsim_mana mana ${CMAKE_CURRENT_SOURCE_DIR}/libmana.map)
target_link_libraries(verbsim_mana PUBLIC verbsim_ibverbs)
target_compile_options(verbsim_mana PRIVATE -fno-plt) # one jump fewer for each doorbell call
