# Bottom up: each layer uses only those named after it.
verbsim_layer(util Threads::Threads)
verbsim_layer(fabric vs_util)
verbsim_layer(transport vs_fabric)
verbsim_layer(engine vs_fabric)
verbsim_layer(check vs_transport ${CMAKE_DL_LIBS})
verbsim_layer(nic vs_engine vs_check ${CMAKE_DL_LIBS})
verbsim_layer(config vs_nic)
verbsim_layer(kernel vs_config)

foreach(product preload verbs nic/efa/provider nic/mana/provider nic/hfi1/provider
	hooks cli pair demo)
	add_subdirectory(${product})
endforeach()
