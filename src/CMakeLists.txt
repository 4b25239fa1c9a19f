# Bottom up: each layer uses only those named after it.
verbsim_layer(util Threads::Threads)
verbsim_layer(fabric vs_util)
verbsim_layer(transport vs_fabric)
verbsim_layer(engine vs_fabric)
verbsim_layer(check vs_transport ${CMAKE_DL_LIBS})
verbsim_layer(nic vs_engine vs_check ${CMAKE_DL_LIBS})
verbsim_layer(config vs_nic)
verbsim_layer(kernel vs_config)

file(GLOB providers CONFIGURE_DEPENDS nic/*/provider)
foreach(product preload verbs ${providers} hooks cli pair demo)
	add_subdirectory(${product})
endforeach()
