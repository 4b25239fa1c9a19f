# Language level, warnings and optimisation, for every target.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
	set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_definitions(_GNU_SOURCE VERBSIM_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
	-fno-strict-aliasing)
if(VERBSIM_WERROR)
	add_compile_options(-Werror)
endif()
if(VERBSIM_SANITIZE)
	add_compile_options(-fsanitize=${VERBSIM_SANITIZE} -fno-sanitize-recover=all
		-fno-omit-frame-pointer -ftls-model=initial-exec)
	add_link_options(-fsanitize=${VERBSIM_SANITIZE})
endif()
if(VERBSIM_SANITIZE STREQUAL thread)
	add_compile_definitions(VERBSIM_THREAD_SANITIZER)
	# It ignores fences, which can only make it report more.
	add_compile_options($<$<C_COMPILER_ID:GNU>:-Wno-tsan>)
endif()

find_package(Threads REQUIRED)
find_path(VERBS_INCLUDE_DIR infiniband/verbs.h)
if(NOT VERBS_INCLUDE_DIR)
	message(FATAL_ERROR "infiniband/verbs.h not found: install libibverbs-dev, or run `make`")
endif()
