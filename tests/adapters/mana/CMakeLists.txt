# MANA from outside: programs on the public verbs, run on the built-in libmana and conda-forge's.
set(CMAKE_SKIP_BUILD_RPATH ON)

add_subdirectory(provider)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(mana_test_support STATIC ${support_sources})
target_link_libraries(mana_test_support PUBLIC test_support ${CMAKE_DL_LIBS})
target_compile_definitions(mana_test_support PRIVATE
	WITH_PROVIDER_PATH="${with_provider}" PEER_PATH="${CMAKE_CURRENT_BINARY_DIR}/mana_peer")

add_executable(mana_peer peer_main.c)
target_link_libraries(mana_peer PRIVATE mana_test_support)

# mana_suite(SUBJECT VARIANT...): test_SUBJECT.c, on two adapters. A variant is a provider; or
# `unhooked`, conda-forge's with the device left to find its work; or `two_copies`.
function(mana_suite subject)
	set(run_builtin ${with_provider} builtin)
	set(run_conda ${with_provider} conda)
	set(run_unhooked env TEST_UNHOOKED=1 ${run_conda})
	set(run_two_copies env VERBSIM_SINGLE_COPY=0 ${run_builtin})

	file(GLOB source test_${subject}.c ${PROJECT_SOURCE_DIR}/tests/conformance/verbs/${subject}.c)
	add_executable(mana_${subject} ${source})
	target_link_libraries(mana_${subject} PRIVATE mana_test_support)
	add_dependencies(mana_${subject} mana_peer)
	foreach(variant ${ARGN})
		verbsim_test(mana.${subject}.${variant} mana ${run_${variant}}
			--device mana --device mana,addr=127.0.0.9 -- $<TARGET_FILE:mana_${subject}>)
	endforeach()
endfunction()

mana_suite(control builtin conda)
mana_suite(rings builtin)
mana_suite(requests builtin conda unhooked two_copies)
mana_suite(errors builtin conda unhooked)
mana_suite(events builtin conda unhooked)
mana_suite(peers builtin conda unhooked two_copies)
