# What only MANA does: programs on the public verbs, on the built-in libmana and conda-forge's.
set(CMAKE_SKIP_BUILD_RPATH ON)

add_subdirectory(provider)

# mana_suite(SUBJECT VARIANT...): test_SUBJECT.c, on two adapters. A variant is a provider; or
# `unhooked`, conda-forge's with the device left to find its work; or `two_copies`.
function(mana_suite subject)
	set(run_builtin ${with_provider} builtin)
	set(run_conda ${with_provider} conda)
	set(run_unhooked env TEST_UNHOOKED=1 ${run_conda})
	set(run_two_copies env VERBSIM_SINGLE_COPY=0 ${run_builtin})

	add_executable(mana_${subject} test_${subject}.c)
	target_link_libraries(mana_${subject} PRIVATE test_fixture)
	foreach(variant ${ARGN})
		verbsim_test(mana.${subject}.${variant} mana ${run_${variant}}
			--device mana --device mana,addr=127.0.0.9 -- $<TARGET_FILE:mana_${subject}>)
	endforeach()
endfunction()

mana_suite(control builtin conda)
mana_suite(rings builtin)
target_sources(mana_rings PRIVATE bare.c)
mana_suite(requests builtin conda unhooked two_copies)
mana_suite(errors builtin conda unhooked)
mana_suite(uc builtin conda unhooked)
mana_suite(uc_rings builtin)
target_sources(mana_uc_rings PRIVATE bare.c)
mana_suite(memory builtin conda)
mana_suite(counters builtin)
