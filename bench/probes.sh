# shellcheck shell=bash
# What the scripts in bench/ share. Source it with the build directory as $1. A probe is a
# function that sets $result, with one process on each of two cores.
# shellcheck disable=SC2034,SC2317 # probes are called by name, for their $result

if [ $# = 0 ] || [ ! -x "$1/bin/verbsim" ]; then
	echo "$0: the first argument must be a build directory, which holds bin/verbsim" >&2
	exit 2
fi
VERBSIM_SOURCE=$(realpath "$(dirname "$0")/..")
VERBSIM_BUILD=$(realpath "$1")
VERBSIM=$VERBSIM_BUILD/bin/verbsim
VERBSIM_CLIENTS=${VERBSIM_CLIENTS:-$VERBSIM_BUILD/clients}
MIB=1048576
ucx_settings=("UCX_TLS=sm,self")
addressing=(-x 0) # how perftest names its peer
server_host=127.0.0.1 client_host=127.0.0.1 link=local

# shellcheck source=tests/support/clients.sh
. "$VERBSIM_SOURCE/tests/support/clients.sh"
scratch=$(mktemp -d)
trap 'stop_jobs; rm -rf "$scratch"' EXIT
cd "$scratch"

mapfile -t cores < <(allowed_cores)
[ ${#cores[@]} -ge 2 ] || fail "the benchmarks need two cores, and only core ${cores[0]} is allowed"
server_core=${cores[0]} client_core=${cores[1]}

calculate() {
	awk "BEGIN { printf \"%.9g\", $1 }"
}

median() {
	printf '%s\n' "$@" | sort -g | sed -n "$((($# + 1) / 2))p"
}

# pinned_pair STARTER COMMAND...: sets the array $figures to the last row of numbers that the
# client prints.
pinned_pair() {
	local shared=("${options[@]}" --link "$link")
	local options=("${shared[@]}" --addr "$server_host")
	serve "$1" -p taskset -c "$server_core" "${@:2}"
	options=("${shared[@]}" --addr "$client_host")
	"$1" client taskset -c "$client_core" "${@:2}" -p "$port" 127.0.0.1
	finish client server
	read -ra figures < <(grep -Ex '[0-9.[:space:]]*[0-9][[:space:]]*' client.out | tail -n 1) ||
		fail "$2 printed no result"
}

# Probes. Latencies are medians in microseconds, one way. Rates and bandwidths are averages over a
# whole run; both tools print "MB/s" and mean MiB, so bandwidths are worked out from rates.

perftest() {
	pinned_pair start_simulated "$1" -c "$2" -s "$3" -n "$4" "${addressing[@]}" -F "${@:5}"
}

# send_latency CONNECTION [ITERATIONS [SIZE]]
send_latency() {
	perftest ib_send_lat "$1" "${3:-8}" "${2:-200000}"
	result=${figures[4]}
}

# The mean, since a scheduler tick now and then would not move the median.
mean_send_latency() {
	send_latency "$@"
	result=${figures[5]}
}

send_rate() {
	perftest ib_send_bw "$1" 8 2000000 --noPeak
	result=${figures[4]}
}

# write_rate CONNECTION [QPS]
write_rate() {
	perftest ib_write_bw "$1" 8 $((2000000 / ${2:-1})) --noPeak -q "${2:-1}"
	result=${figures[4]}
}

# The target spins on memory, and calls no verb until it answers.
write_latency() {
	perftest ib_write_lat "$1" 8 20000
	result=${figures[4]}
}

# bandwidth TOOL CONNECTION [SIZE ITERATIONS]
bandwidth() {
	perftest "$1" "$2" "${3:-$MIB}" "${4:-4000}" --noPeak
	result=$(calculate "${figures[3]} * $MIB / 1e9")
}

read_bandwidth() { bandwidth ib_read_bw "$1"; }

# tid_bandwidth write|read on|off: only requests to another LID can become TID RDMA.
tid_bandwidth() {
	local device=hfi1,tid_rdma=$2 server_host=127.0.0.2
	local -A converted=([on]=-gt [off]=-eq)
	bandwidth "ib_$1_bw" RC
	expect_counter client "tid_$1_bytes" "${converted[$2]}" 0
}

start_timed() {
	start_simulated "$1" bash -c 'TIMEFORMAT="cpu %U %S"; time "$@"' timed "${@:2}"
}

# udp_writes copies|cpu|bandwidth on|off: the first two are the responder's, and its CPU time is the
# whole process's. The queue is short, since what is posted before negotiation stays ordinary.
udp_writes() {
	local device=hfi1,tid_rdma=$2 count=8000
	over_udp pinned_pair start_timed ib_write_bw -s $MIB -n $count -t 16 -F --noPeak
	case $1 in
	copies) result=$(calculate "100 * $(counter server rx_copied_bytes) / $count / $MIB") ;;
	cpu) result=$(calculate "($(sed -n 's/^cpu \(.*\) /\1 + /p' server.out)) * 1e6 / $count") ;;
	bandwidth) result=$(calculate "${figures[3]} * $MIB / 1e9") ;;
	esac
}

# libfabric_latency DIRECT: with 1, libfabric writes the adapter's rings itself and calls no verb.
libfabric_latency() {
	local command=(fi_pingpong -p efa -e rdm -S 8 -I 100000)
	local settings=(FI_PROVIDER=efa FI_EFA_ENABLE_SHM_TRANSFER=0 "FI_EFA_USE_DATA_PATH_DIRECT=$1")

	use_conda_libraries
	serve start_simulated -B taskset -c "$server_core" "${command[@]}"
	start_simulated client taskset -c "$client_core" "${command[@]}" -P "$port" 127.0.0.1
	finish client server
	expect_line client '8 .*'
	result=$(awk '$1 == 8 { print $7 }' client.out)
}

# mpi_job STARTER rounds|whole RANKS [MPIRUN_OPTION...]: seconds, for its rounds or the whole job.
mpi_job() {
	[ -e mpi_job ] ||
		OMPI_CC=cc "$VERBSIM_CLIENTS/bin/mpicc" -O2 "$VERBSIM_SOURCE/bench/mpi_job.c" -o mpi_job
	local settings=("TMPDIR=$PWD" OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1)
	local began=$EPOCHREALTIME
	"$1" mpi "$VERBSIM_CLIENTS/bin/mpirun" -n "$3" "${@:4}" ./mpi_job
	finish mpi
	result=$(calculate "$EPOCHREALTIME - $began")
	expect_line mpi '[0-9.]+'
	[ "$2" = whole ] || result=$(grep -Ex '[0-9.]+' mpi.out)
}

# mpi_on_hosts rounds|whole RANKS: with default settings, and a host for each rank.
mpi_on_hosts() {
	local options=(--hosts "$2" --require-traffic)
	mpi_job start_simulated "$@"
}

# mpi_natively rounds|whole RANKS tcp|sm
mpi_natively() {
	mpi_job start "$1" "$2" --oversubscribe --bind-to none --mca pml ob1 --mca btl "$3,self" \
		--mca btl_tcp_if_include lo
}

# own PROGRAM KIND COLUMN DIVISOR [ARGUMENT]
own() {
	simulate own "$VERBSIM_BUILD/bench/$1" "$2" "${@:5}"
	read -ra figures <own.out
	result=$(calculate "${figures[$3]} / $4")
}

write_bandwidth() { own write_bw "$1" 0 1e9; }
own_write_latency() { own write_lat "$1" 0 1e3; }
vm_write() { own vm_write '' 0 1e3; }
idle_cpu() { own idle "$1" 0 1; }
idle_memory() { own idle "$1" 1 1e6; }
thread_rate() { own threads "$1" 0 1e6 "$2"; }

# empty_poll KIND PEERS: each peer takes two of the QPs and PDs, of which EFA has too few.
empty_poll() {
	local device=${device/efa/efa,max_qp=1024,max_pd=1024}
	own empty_poll "$1" 0 1 "$2"
}

instructions() {
	local count=100000
	simulate own valgrind --tool=callgrind --callgrind-out-file=callgrind.out \
		--toggle-collect='send_messages*' "$VERBSIM_BUILD/bench/instructions" "$1" $count
	result=$(calculate "$(sed -n 's/^totals: //p' callgrind.out) / $count")
}

start_up() {
	local began=$EPOCHREALTIME
	"$VERBSIM" run --device "$device" --fabric "$PWD/fabric" -- ibv_devices >devices.out
	local ended=$EPOCHREALTIME
	expect_line devices "${device}_0 .*"
	result=$(calculate "($ended - $began) * 1000")
}

# ucx TEST SIZE ITERATIONS
ucx() {
	local settings=("${ucx_settings[@]}")
	pinned_pair start "$VERBSIM_CLIENTS/bin/ucx_perftest" -t "$1" -s "$2" -n "$3" \
		-w $(($3 / 20)) -f
}

# ucx_latency [ITERATIONS [SIZE]]
ucx_latency() {
	ucx tag_lat "${2:-8}" "${1:-1000000}"
	result=${figures[1]}
}

ucx_tcp_latency() { over_tcp ucx_latency 50000; }

ucx_rate() {
	ucx tag_bw 8 10000000
	result=$(calculate "${figures[7]} / 1e6")
}

# ucx_bandwidth [SIZE ITERATIONS]
ucx_bandwidth() {
	ucx tag_bw "${1:-$MIB}" "${2:-4000}"
	result=$(calculate "${figures[7]} * ${1:-$MIB} / 1e9")
}

tcp_bandwidth() {
	serve start -p taskset -c "$server_core" iperf3 --server --one-off --bind 127.0.0.1
	start client taskset -c "$client_core" iperf3 --client 127.0.0.1 -p "$port" --time 1 --format m
	finish client server
	expect_line client '.* Mbits/sec +receiver'
	result=$(awk '/receiver$/ { print $(NF - 2) / 8000 }' client.out)
}

# Conditions, each of which runs the probe that follows it.

ring_copy() {
	local settings=(VERBSIM_SINGLE_COPY=0)
	"$@"
}

system_verbs() {
	local providers=(--verbs system)
	"$@"
}

over_udp() {
	local server_host=$SERVER_HOST client_host=$CLIENT_HOST link=udp
	"$@"
}

over_tcp() {
	local ucx_settings=(UCX_TLS=tcp UCX_NET_DEVICES=lo)
	"$@"
}

checked() {
	local options=("${options[@]}" --check)
	"$@"
}

one_core() {
	local client_core=$server_core
	"$@"
}

need ib_send_lat perftest
need fi_pingpong libfabric-bin
need iperf3 iperf3
need valgrind valgrind
need ibv_devices ibverbs-utils
has_conda_clients || echo "UCX is missing: install micromamba, then run \`make bench\` again"
