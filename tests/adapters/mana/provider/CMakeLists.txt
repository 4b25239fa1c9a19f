# The providers alone. All but `traps` stand in for the driver, and play the device.

# An object library, so that its ioctl() is in each program although nothing there calls it.
add_library(mana_rig OBJECT stand_in.c rig.c)
target_link_libraries(mana_rig PUBLIC test_support)

function(mana_provider_suite subject support)
	add_executable(mana_provider_${subject} test_${subject}.c)
	target_link_libraries(mana_provider_${subject} PRIVATE ${support})
	foreach(provider builtin conda)
		verbsim_test(mana.provider.${subject}.${provider} mana ${with_provider} ${provider}
			--device mana --device efa -- $<TARGET_FILE:mana_provider_${subject}>)
	endforeach()
endfunction()

foreach(subject objects posting polling errors uc)
	mana_provider_suite(${subject} mana_rig)
endforeach()
mana_provider_suite(traps test_fixture)

# Ours has the newest direct verbs. Its own imports are found when `verbsim run` loads it.
target_link_libraries(mana_provider_objects PRIVATE verbsim_mana)
target_link_options(mana_provider_objects PRIVATE LINKER:--allow-shlib-undefined)

add_executable(mana_transcript transcript.c)
target_link_libraries(mana_transcript PRIVATE mana_rig)
verbsim_test(mana.provider.differential mana ${CMAKE_CURRENT_SOURCE_DIR}/compare
	${with_provider} $<TARGET_FILE:mana_transcript>)
