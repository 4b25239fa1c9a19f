cmake_minimum_required(VERSION 3.18)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_BINARY_DIR)
	message(FATAL_ERROR "Building here would overwrite the Makefile; use `cmake -S . -B build`")
endif()
project(verbsim VERSION 0.2.0 LANGUAGES C
	DESCRIPTION "Software RDMA adapters for unmodified programs")

option(VERBSIM_WERROR "Treat compiler warnings as errors" OFF)
set(VERBSIM_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Toolchain.cmake)
include(cmake/Layout.cmake)
include(cmake/Groups.cmake)

add_subdirectory(src)
add_subdirectory(tools)
add_subdirectory(examples)
add_subdirectory(bench)
add_subdirectory(packaging)
verbsim_group(product src tools examples)
verbsim_group(benchmarks src tools bench)

# Tests need cmocka, which a user who only builds the product may not have.
find_path(CMOCKA_INCLUDE_DIR cmocka.h)
find_library(CMOCKA_LIBRARY cmocka)
if(CMOCKA_INCLUDE_DIR AND CMOCKA_LIBRARY)
	enable_testing()
	add_subdirectory(tests)
else()
	message(STATUS "cmocka not found, so no tests are built; `make test` installs it")
endif()
