# What the local link does with direct access to its peer's memory.
verbsim_client(test_direct_writes held_writer.c test_direct_writes.c)
target_link_libraries(test_direct_writes PRIVATE vs_pair test_support)

foreach(model ${MODELS})
	verbsim_test(local.direct_writes.${model} local ${with_provider}
		builtin --device ${model} -- $<TARGET_FILE:test_direct_writes> ${model})
endforeach()
