add_subdirectory(pair)
add_subdirectory(demo)
