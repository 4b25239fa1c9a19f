# RC, UC and UD on every adapter. Its traits select the cases that apply to it.
set(CMAKE_SKIP_BUILD_RPATH ON)

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(conformance_verbs ${sources})
target_link_libraries(conformance_verbs PRIVATE test_fixture)
add_dependencies(conformance_verbs test_peer)

# verbs_test(MODEL VARIANT PROVIDER [NAME=VALUE...])
function(verbs_test model variant provider)
	verbsim_test(conformance.verbs.${model}.${variant} conformance
		env ${ARGN} ${with_provider} ${provider} --seed 1
		--device ${model} --device ${model},addr=127.0.0.2
		-- $<TARGET_FILE:conformance_verbs>)
endfunction()

foreach(model ${MODELS})
	verbs_test(${model} builtin builtin)
	verbs_test(${model} two_copies builtin VERBSIM_SINGLE_COPY=0)
	verbs_test(${model} conda conda)
	if(model IN_LIST DISTRO_MODELS)
		verbs_test(${model} system system)
		verbs_test(${model} unhooked system TEST_UNHOOKED=1)
	else()
		verbs_test(${model} unhooked conda TEST_UNHOOKED=1)
	endif()
endforeach()
