# What is built on a new distribution must run on glibc 2.34. src/compat/glibc.c deals with symbols.
# These flags turn off the features that need a newer loader, which some toolchains use by default.

include(CheckLinkerFlag)

# GLIBC_ABI_DT_RELR and GLIBC_ABI_DT_X86_64_PLT. A linker only warns of a keyword that it lacks.
foreach(keyword nopack-relative-relocs nomark-plt)
	string(MAKE_C_IDENTIFIER VERBSIM_HAS_${keyword} is_known)
	check_linker_flag(C LINKER:--fatal-warnings,-z,${keyword} ${is_known})
	if(${is_known})
		add_link_options(LINKER:-z,${keyword})
	endif()
endforeach()

# GLIBC_ABI_GNU2_TLS. The flag is given only where gcc needs it, since older clang-tidy rejects it.
separate_arguments(flags UNIX_COMMAND "${CMAKE_C_FLAGS}")
execute_process(COMMAND ${CMAKE_C_COMPILER} ${flags} -Q --help=target
	OUTPUT_VARIABLE defaults ERROR_QUIET)
if(defaults MATCHES "-mtls-dialect=[ \t]+gnu2")
	add_compile_options(-mtls-dialect=gnu)
endif()
