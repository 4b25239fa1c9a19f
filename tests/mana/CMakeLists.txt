# MANA from outside: programs on the public verbs, run on the built-in libmana and conda-forge's.
set(CMAKE_SKIP_BUILD_RPATH ON)
set(with_provider ${PROJECT_SOURCE_DIR}/tests/support/with-provider)

add_subdirectory(provider)
