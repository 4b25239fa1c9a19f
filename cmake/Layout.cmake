# The build tree has the shape of an installed one, so bin/verbsim finds its libraries the same
# way in both: relative to itself.

set(VERBSIM_PRIVATE_DIR lib/verbsim)
set(VERBSIM_BUILTIN_DIR ${VERBSIM_PRIVATE_DIR}/builtin)

# An adapter has direct verbs, for programs to link against, if it has a header NAMEdv.h.
file(GLOB VERBSIM_DIRECT_ADAPTERS CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/infiniband/*dv.h)
list(TRANSFORM VERBSIM_DIRECT_ADAPTERS REPLACE "^.*/([^/]+)dv[.]h$" "\\1")
list(TRANSFORM VERBSIM_DIRECT_ADAPTERS PREPEND verbsim_ OUTPUT_VARIABLE VERBSIM_DIRECT_TARGETS)

# For the libraries on the data path, whose many small steps gain from more inlining. Each step reads
# what the last has just stored, and a vector load would wait for the narrower stores that it spans.
set(VERBSIM_FAST_OPTIONS $<$<CONFIG:RelWithDebInfo>:-O3> -fno-tree-slp-vectorize -fno-plt
	-fno-semantic-interposition)

# A layer is a static library, vs_NAME, of the C files under src/NAME. The other arguments are the
# layers it may use. Symbols are hidden, since the layers end up in other people's processes.
function(verbsim_layer name)
	file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.c)
	list(FILTER sources EXCLUDE REGEX "/src/nic/[^/]+/provider/[^/]+$")
	add_library(vs_${name} STATIC ${sources})
	target_include_directories(vs_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
	target_link_libraries(vs_${name} PUBLIC ${ARGN})
	set_target_properties(vs_${name} PROPERTIES C_VISIBILITY_PRESET hidden)
endfunction()

# verbsim_client(NAME SOURCE...): an ordinary verbs program. It links against the built-in libraries
# but keeps no path to them, so `verbsim run --verbs` decides whose it loads.
function(verbsim_client name)
	add_executable(${name} ${ARGN})
	target_link_libraries(${name} PRIVATE verbsim_ibverbs ${VERBSIM_DIRECT_TARGETS})
	target_link_options(${name} PRIVATE LINKER:--as-needed)
	set_target_properties(${name} PROPERTIES SKIP_BUILD_RPATH ON)
endfunction()
