add_library(vs_glibc_compat STATIC glibc.c)
target_include_directories(vs_glibc_compat PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(vs_glibc_compat PROPERTIES C_VISIBILITY_PRESET hidden)
# Naming one symbol links the whole file in, even if its callers come later on the command line.
target_link_options(vs_glibc_compat INTERFACE LINKER:--undefined=__isoc23_strtol)

add_library(vs_elfutils_compat STATIC elfutils.c)
