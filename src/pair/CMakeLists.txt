verbsim_layer(pair vs_util verbsim_ibverbs verbsim_efa)
