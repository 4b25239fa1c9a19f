# For its CRC-32. It is linked statically, so that the preloaded library needs only libc.
find_library(VERBSIM_DEFLATE libdeflate.a REQUIRED)

add_subdirectory(compat)

# Bottom up: each layer uses only those named after it.
verbsim_layer(util vs_glibc_compat Threads::Threads ${CMAKE_DL_LIBS})
verbsim_layer(pin vs_util)
verbsim_layer(text vs_util)
verbsim_layer(rundir vs_util)
verbsim_layer(observe vs_rundir)
verbsim_layer(fault vs_observe vs_text)
verbsim_layer(link vs_fault vs_pin)
verbsim_layer(transport vs_link)
verbsim_layer(engine vs_link)
verbsim_layer(check vs_transport ${CMAKE_DL_LIBS})
verbsim_layer(nic vs_engine vs_check ${VERBSIM_DEFLATE})
verbsim_layer(config vs_nic)
verbsim_layer(kernel vs_config)

file(GLOB providers CONFIGURE_DEPENDS nic/*/provider)
foreach(product preload verbs ${providers} hooks cli)
	add_subdirectory(${product})
endforeach()
