# Whole programs over the UDP link.
set(clients ${PROJECT_SOURCE_DIR}/tests/clients)
set(cm_clients ${PROJECT_SOURCE_DIR}/tests/clients/rdmacm)
set(tid_clients ${PROJECT_SOURCE_DIR}/tests/adapters/hfi1/tid-clients)
set(traffic ${PROJECT_SOURCE_DIR}/tests/stress/traffic/run)
set(here ${CMAKE_CURRENT_SOURCE_DIR})

# udp_test(NETWORK SCRIPT ARG...): see support/network. A caller may change the label.
set(label udp)
function(udp_test network script)
	string(REPLACE traffic/run traffic subject ${script})
	string(REPLACE clients/rdmacm cm subject ${subject})
	get_filename_component(subject ${subject} NAME)
	string(JOIN . name udp ${network} ${subject} ${ARGN})
	verbsim_test(${name} ${label} ${on_network} ${network} ${script} ${ARGN})
endfunction()

# The client tests. Each runs on the networks that it names, or with this option on all that suit it.
option(VERBSIM_TEST_ALL_NETWORKS "Run every client test on every network" OFF)
set(lossless_networks loopback mtu1500 mtu9000+ipv6)
set(networks ${lossless_networks} mtu1500+ipv6+loss mtu9000+loss)

# udp_client_test(CHOSEN SCRIPT ARG... [AMONG NETWORK...])
function(udp_client_test chosen)
	cmake_parse_arguments(test "" "" AMONG ${ARGN})
	if(VERBSIM_TEST_ALL_NETWORKS AND test_AMONG)
		set(chosen ${test_AMONG})
	elseif(VERBSIM_TEST_ALL_NETWORKS)
		set(chosen ${networks})
	endif()
	set(label networks)
	foreach(network ${chosen})
		udp_test(${network} ${test_UNPARSED_ARGUMENTS})
	endforeach()
endfunction()

udp_client_test("mtu1500;mtu1500+ipv6+loss" ${traffic} roce-rc builtin two-hosts)
foreach(kind srd-wide mana-rc hfi1-rc)
	udp_client_test("loopback;mtu1500;mtu9000+ipv6;mtu1500+ipv6+loss"
		${traffic} ${kind} builtin two-hosts)
endforeach()
udp_client_test(loopback ${clients}/perftest builtin)
udp_client_test(mtu1500 ${clients}/libfabric builtin direct)
udp_client_test(mtu9000+loss ${clients}/ucx builtin)
udp_client_test(mtu1500+ipv6+loss ${clients}/mana builtin pingpong)
udp_client_test(mtu9000+ipv6 ${clients}/mana builtin perftest)
udp_client_test(mtu1500 ${clients}/hfi1 builtin pingpong)
udp_client_test(mtu1500+ipv6+loss ${clients}/hfi1 builtin perftest)
udp_client_test("" ${here}/rping roce)
udp_client_test(mtu1500 ${here}/rping mana)
udp_client_test(mtu9000+loss ${here}/rping hfi1)
foreach(model ${MODELS})
	udp_client_test("" ${here}/recovery ${model} AMONG mtu1500+loss mtu9000+ipv6+loss)
endforeach()

foreach(case "perftest distro" "perftest conda" "libfabric builtin verbs" "libfabric conda direct"
	"libfabric conda verbs" "ucx conda" "mana conda pingpong" "mana conda perftest"
	"hfi1 builtin qperf" "hfi1 distro pingpong" "hfi1 distro perftest" "hfi1 distro qperf"
	"hfi1 conda pingpong")
	separate_arguments(case)
	udp_client_test("" ${clients}/${case})
endforeach()

# perftest -R needs IPv4.
set(cm_networks ${lossless_networks} mtu1500+loss mtu9000+loss)
udp_client_test(mtu1500 ${cm_clients} mana builtin AMONG ${cm_networks})
foreach(case "roce builtin" "roce system" "roce conda" "mana conda"
	"hfi1 builtin" "hfi1 system" "hfi1 conda")
	separate_arguments(case)
	udp_client_test("" ${cm_clients} ${case} AMONG ${cm_networks})
endforeach()

# libfabric's verbs provider passes over the loopback interface, and fi_pingpong has it use IPv4.
udp_client_test(mtu9000 ${clients}/libfabric-verbs builtin hfi1 AMONG mtu1500 mtu9000 mtu1500+loss)
foreach(providers distro conda)
	udp_client_test("" ${clients}/libfabric-verbs ${providers} hfi1 AMONG mtu1500 mtu9000 mtu1500+loss)
endforeach()

list(TRANSFORM networks APPEND +four OUTPUT_VARIABLE clusters)
udp_client_test("mtu1500+four;mtu9000+loss+four" ${here}/openmpi builtin ofi AMONG ${clusters})
udp_client_test(mtu1500+four ${here}/openmpi builtin rc_v AMONG ${clusters})
foreach(case "conda ofi" "builtin ucx" "conda rc_v" "builtin ud_v" "conda ud_v")
	separate_arguments(case)
	udp_client_test("" ${here}/openmpi ${case} AMONG ${clusters})
endforeach()

# These send few packets between hosts or none, so loss would not touch them.
foreach(case "devinfo builtin" "devinfo distro" "devinfo conda" "examples builtin" "examples conda"
	"pyverbs builtin" "pyverbs distro" "pyverbs builtin efa" "pyverbs distro efa"
	"hfi1 builtin devinfo" "hfi1 distro devinfo" "hfi1 conda devinfo"
	"mana builtin devinfo" "mana builtin example" "mana builtin lacking"
	"mana conda devinfo" "mana conda example" "mana conda lacking")
	separate_arguments(case)
	udp_client_test("" ${clients}/${case} AMONG ${lossless_networks})
endforeach()
# Its tests of rdma_cm use IPv4.
foreach(case "builtin hfi1" "distro hfi1" "builtin mana")
	separate_arguments(case)
	udp_client_test("" ${clients}/pyverbs ${case} AMONG loopback mtu1500 mtu9000)
endforeach()

# These count the bytes that travel as TID RDMA, which reads do not under loss.
foreach(case "builtin converted" "distro converted" "builtin ordinary")
	separate_arguments(case)
	udp_client_test("" ${tid_clients} ${case} AMONG ${lossless_networks})
endforeach()
# One process has both of its hosts.
foreach(providers builtin conda)
	udp_client_test("" ${tid_clients} ${providers} example AMONG loopback)
endforeach()

foreach(kind srd-wide mana-rc)
	udp_test(mtu1500+small+unbatched ${traffic} ${kind} conda two-hosts)
endforeach()
udp_test(loopback ${traffic} srd-wide builtin all-faults)
udp_test(loopback ${traffic} mana-rc builtin dup)
udp_test(mtu1500 ${traffic} ud builtin two-hosts)
udp_test(mtu9000+small ${here}/shared-port roce roce-rc)
udp_test(mtu9000+small ${here}/shared-port efa srd-wide)
udp_test(mtu9000+small ${here}/shared-port mana mana-rc)
udp_test(mtu9000+small ${here}/shared-port hfi1 hfi1-rc)
udp_test(mtu1500 ${here}/addresses)
udp_test(loopback ${here}/disconnect mana)
