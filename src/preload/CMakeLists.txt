# libverbsim.so: the libc wrappers, and every layer under them.

include(CheckIPOSupported)
if(NOT DEFINED VERBSIM_HAS_LTO)
	check_ipo_supported(RESULT has_lto)
	set(VERBSIM_HAS_LTO ${has_lto} CACHE INTERNAL "The toolchain can optimise at link time")
endif()

# The data path crosses every layer, so they are compiled again as one unit. The layers' own
# archives stay ordinary ones, which tests link with quickly, and which serve for a sanitizer.
if(VERBSIM_SANITIZE)
	add_library(vs_all_layers ALIAS vs_kernel)
else()
	set(layer_sources)
	foreach(layer util pin text rundir observe fault link transport engine check nic config kernel)
		get_target_property(sources vs_${layer} SOURCES)
		list(APPEND layer_sources ${sources})
	endforeach()
	add_library(vs_all_layers STATIC ${layer_sources})
	target_include_directories(vs_all_layers PUBLIC ${PROJECT_SOURCE_DIR}/src)
	target_link_libraries(vs_all_layers PUBLIC vs_glibc_compat Threads::Threads ${VERBSIM_DEFLATE})
	target_compile_options(vs_all_layers PUBLIC -ftls-model=initial-exec)
	target_compile_options(vs_all_layers PRIVATE ${VERBSIM_FAST_OPTIONS})
	set_target_properties(vs_all_layers PROPERTIES C_VISIBILITY_PRESET hidden
		EXPORT_COMPILE_COMMANDS OFF)
endif()

# The wrappers define libc's own names, and must pass on the NULLs that its headers rule out.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(vs_wrappers OBJECT ${sources})
target_include_directories(vs_wrappers PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(vs_wrappers PRIVATE -U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS -fno-lto
	-ftls-model=initial-exec -fno-delete-null-pointer-checks -fno-sanitize=nonnull-attribute)
# These run before a sanitizer has started, and dlsym() must end in a tail call in every build.
set_source_files_properties(allocator.c lifecycle.c lookup.c memory.c signals.c
	PROPERTIES COMPILE_OPTIONS "-O2;-foptimize-sibling-calls;-fno-sanitize=all")
target_link_libraries(vs_wrappers INTERFACE ${CMAKE_DL_LIBS})

set(exports ${CMAKE_CURRENT_SOURCE_DIR}/libverbsim.map)
add_library(verbsim_preload SHARED $<TARGET_OBJECTS:vs_wrappers>)
target_link_libraries(verbsim_preload PRIVATE vs_all_layers ${CMAKE_DL_LIBS})
# No wrapper refers to the calls of kernel/doorbell.h, so name one from each file to link them in.
target_link_options(verbsim_preload PRIVATE LINKER:--version-script=${exports}
	LINKER:--undefined=verbsim_drive LINKER:--undefined=verbsim_wrap_context
	LINKER:-z,now LINKER:-z,nodelete LINKER:--as-needed)
set_target_properties(verbsim_preload PROPERTIES OUTPUT_NAME verbsim LINK_DEPENDS ${exports}
	LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${VERBSIM_PRIVATE_DIR})

if(NOT VERBSIM_SANITIZE)
	target_link_options(verbsim_preload PRIVATE LINKER:--no-undefined)
	set_target_properties(vs_all_layers verbsim_preload PROPERTIES
		INTERPROCEDURAL_OPTIMIZATION ${VERBSIM_HAS_LTO})
endif()

install(TARGETS verbsim_preload LIBRARY DESTINATION ${VERBSIM_PRIVATE_DIR})
