# A toolchain file for arm64: Debian's cross compiler, the libraries that scripts/fetch-sysroot
# unpacked in VERBSIM_SYSROOT, and qemu-user for the tests.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)

# The flags with which newer distributions build everything. Branch protection signs return
# addresses, which --check must still be able to read.
set(CMAKE_C_FLAGS_INIT "-mbranch-protection=standard -D_FORTIFY_SOURCE=2")

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES VERBSIM_SYSROOT)
set(CMAKE_SYSROOT "${VERBSIM_SYSROOT}")
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)

# pauth-impdef: the standard pointer authentication algorithm is very slow to emulate.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu max,pauth-impdef=on -L "${VERBSIM_SYSROOT}")
