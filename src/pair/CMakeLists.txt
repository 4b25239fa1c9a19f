verbsim_layer(pair vs_util verbsim_ibverbs ${VERBSIM_DIRECT_TARGETS})
