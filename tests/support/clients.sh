# shellcheck shell=bash
# Runs whole programs under verbsim and checks what they leave. The client tests, the traffic test
# and bench/run source it, in a private directory and with the variables of support/run-test.
set -euo pipefail
export LC_ALL=C

TIME_LIMIT_S=${TIME_LIMIT_S:-100}
# ./network brings hosts of its own. TEST_MAY_DROP is set if datagrams can get lost there.
read -r SERVER_HOST CLIENT_HOST _ <<<"${TEST_HOSTS:-127.0.0.2 127.0.0.3}"
SERVER_TCP=${TEST_SERVER_TCP:-127.0.0.1} # where clients find the server's own TCP port
# The host of a run that names none.
# shellcheck disable=SC2034
if [ -n "${TEST_HOSTS:-}" ]; then OWN_HOST=$SERVER_HOST; else OWN_HOST=127.0.0.1; fi
# How a count that includes what was resent compares with what was posted.
# shellcheck disable=SC2034
if [ -n "${TEST_HOSTS:-}" ]; then SENT=-ge; else SENT=-eq; fi
device=efa   # the value of --device
providers=() # what use_providers chose
settings=()  # NAME=VALUE for each run's environment
options=()   # more options of `verbsim run`
# The end of perftest's row. On a busy machine it cannot calibrate its clock, and prints inf.
PERFTEST_FIGURES='([[:space:]]+([0-9.]+|inf)){3}.*'
declare -A job_of=()

fail() {
	echo "FAILED: $*" >&2
	tail -n 40 -v ./*.out >&2 2>/dev/null
	exit 1
}

skip() {
	echo "skipped: $*"
	exit 77
}

# need PROGRAM PACKAGE
need() {
	type -P "$1" >/dev/null || skip "$1 is missing; \`make test\` installs $2"
}

has_conda_clients() {
	[ -e "$VERBSIM_CLIENTS/lib/libefa.so.1" ]
}

need_conda_clients() {
	has_conda_clients ||
		skip "conda-forge's clients are missing; install micromamba, then run \`make test\`"
}

# Gives the distribution's programs conda-forge's libraries.
use_conda_libraries() {
	need_conda_clients
	settings+=("LD_LIBRARY_PATH=$VERBSIM_CLIENTS/lib")
}

# use_providers builtin|distro|conda: ours, the distribution's rdma-core, or conda-forge's.
use_providers() {
	case $1 in
	builtin) providers=(--verbs builtin) ;;
	distro) providers=(--verbs system) ;;
	conda)
		providers=(--verbs system)
		use_conda_libraries
		;;
	*) fail "providers are builtin, distro or conda, not '$1'" ;;
	esac
}

# Prints the cores that this process may use, one to a line.
allowed_cores() {
	awk -F '[\t,]' '/^Cpus_allowed_list/ {
		for (i = 2; i <= NF; i++) {
			last = split($i, range, "-")
			for (core = range[1]; core <= range[last]; core++) print core
		}
	}' /proc/self/status
}

# Jobs. A job has a name, a time limit and a process group, and writes to NAME.out.

# start NAME COMMAND...
start() {
	timeout --kill-after=5 "$TIME_LIMIT_S" env "${settings[@]}" "${@:2}" >"$1.out" 2>&1 &
	job_of[$1]=$!
}

# start_simulated NAME COMMAND...: the same under verbsim, which leaves counters in NAME.json.
start_simulated() {
	start "$1" "TEST_MODEL=${device%%,*}" "$VERBSIM" run --device "$device" \
		--fabric "$PWD/fabric" --stats "$1.json" "${providers[@]}" "${options[@]}" -- "${@:2}"
}

# finish NAME...: each must exit with 0.
finish() {
	local name status
	for name; do
		status=0
		wait "${job_of[$name]}" || status=$?
		unset "job_of[$name]"
		[ "$status" = 0 ] || lost_rping_race "$name" "$status" || fail "$name exited with $status"
	done
}

# lost_rping_race NAME STATUS: Debian 12's rping, once it has done its work, closes its event channel
# without joining the thread that reads it. On a busy machine that thread may then end the process.
lost_rping_race() {
	[ "$2" = 255 ] && grep -q 'rdma_get_cm_event: Bad file descriptor' "$1.out"
}

# For where lost_rping_race cannot be applied: conda-forge's rping has no such race.
newest_rping() {
	PATH=$VERBSIM_CLIENTS/bin:$PATH type -P rping
}

# finish_failing NAME: it must give up by itself.
finish_failing() {
	local status=0
	wait "${job_of[$1]}" || status=$?
	unset "job_of[$1]"
	[[ $status != @(0|124|137) ]] || fail "$1 should have failed, but exited with $status"
}

# stop NAME: for a server that never ends by itself.
stop() {
	kill "${job_of[$1]}" || fail "$1 has already ended"
	wait "${job_of[$1]}" || true
	unset "job_of[$1]"
}

simulate() {
	start_simulated "$@"
	finish "$1"
}

stop_jobs() {
	[ ${#job_of[@]} = 0 ] || kill "${job_of[@]}" 2>/dev/null || true
	wait
}
trap stop_jobs EXIT

# Servers.

# sockets_on PORT [STATE]: prints the inode of each TCP socket with that local port.
sockets_on() {
	cat /proc/net/tcp /proc/net/tcp6 2>/dev/null |
		awk -v port="$(printf ':%04X$' "$1")" -v state="${2:-}" \
			'$2 ~ port && $4 ~ state { print $10 }' || true
}

# job_listens NAME PORT: true only if the listener is the job's own.
job_listens() {
	local listening=0A inode process stat group
	for inode in $(sockets_on "$2" $listening); do
		for process in /proc/[0-9]*; do
			read -r stat 2>/dev/null <"$process/stat" || continue
			read -r _ _ group _ <<<"${stat##*) }"
			[ "$group" = "${job_of[$1]}" ] || continue
			[ -z "$(find "$process/fd" -lname "socket:\[$inode\]" 2>/dev/null)" ] || return 0
		done
	done
	return 1
}

# serve STARTER PORT_OPTION COMMAND...: starts the job "server" on a free port, waits until it
# listens, and sets $port. The port is below those that the kernel hands out; if another test takes
# it first, the server exits and gets another.
serve() {
	for _ in 1 2 3; do
		pick_port
		"$1" server "${@:3}" "$2" "$port"
		while kill -0 "${job_of[server]}" 2>/dev/null; do
			! job_listens server "$port" || return 0
			sleep 0.01
		done
	done
	fail "the server never listened"
}

# converse SERVER_PORT_OPTION CLIENT_PORT_OPTION COMMAND...: runs a server and its client on two
# simulated hosts.
converse() {
	local shared=("${options[@]}")
	local options=("${shared[@]}" --addr "$SERVER_HOST")
	serve start_simulated "$1" "${@:3}"
	options=("${shared[@]}" --addr "$CLIENT_HOST")
	start_simulated client "${@:3}" "$2" "$port" "$SERVER_TCP"
	finish client server
}

# serve_cm COMMAND...: rdma_cm has no socket to watch, but listening opens the adapter's port.
serve_cm() {
	local options=("${options[@]}" --addr "$SERVER_HOST")
	rm -rf fabric fabric.*
	start_simulated server "$@"
	until compgen -G 'fabric*/private/state/ports/*.0' >/dev/null; do
		kill -0 "${job_of[server]}" 2>/dev/null || fail "the server never listened"
		sleep 0.01
	done
}

# start_client COMMAND...: the job "client", on the default host unless there is a network.
start_client() {
	local options=("${options[@]}" ${TEST_HOSTS:+--addr "$CLIENT_HOST"})
	start_simulated client "$@"
}

# Runs of several hosts.

# start_hosts NAME run|pair ARG...: with namespaces forbidden, as they are in Docker.
start_hosts() {
	start "$1" "$VERBSIM_BUILD/tests/environments/surroundings/forbid" EPERM unshare,setns \
		"$VERBSIM" "$2" --device "$device" --fabric "$PWD/fabric" --stats "$1.json" \
		"${providers[@]}" "${options[@]}" "${@:3}"
}

# pick_port: sets $port to a TCP port that is free now, and that the kernel does not hand out.
pick_port() {
	port=$((20000 + RANDOM % 10000))
	[ -z "$(sockets_on $port)" ] || pick_port
}

# pair SERVER... [-- CLIENT...]: the job "pair", to its end.
pair() {
	start_hosts pair pair -- "$@"
	finish pair
}

# Checks.

# expect_line NAME PATTERN: a whole line of the job's output matches.
expect_line() {
	grep -Eqx "[[:space:]]*($2)[[:space:]]*" "$1.out" || fail "$1 printed no line like '$2'"
}

# await_line NAME PATTERN: the same, once the running job gets there.
await_line() {
	while kill -0 "${job_of[$1]}" 2>/dev/null && ! grep -Eqsx "$2" "$1.out"; do sleep 0.01; done
	expect_line "$@"
}

# expect_fields NAME: the same for each "FIELD: PATTERN" on standard input, however it is aligned.
expect_fields() {
	local row
	while read -r row; do
		expect_line "$1" "${row/: /:[[:space:]]+}"
	done
}

# counter NAME COUNTER
counter() {
	grep -Eo "\"$2\": *[0-9]+" "$1.json" | grep -Eo '[0-9]+$' || fail "$1.json has no $2"
}

# expect_counter NAME COUNTER -eq|-ge|... NUMBER
expect_counter() {
	local value
	value=$(counter "$1" "$2")
	test "$value" "$3" "$4" || fail "$1 counted $value $2; expected $3 $4"
}

# expect_on_each_host NAME COUNT COUNTER -eq|-ge|... NUMBER
expect_on_each_host() {
	local value values
	mapfile -t values < <(counter "$1" "$3")
	[ ${#values[@]} = "$2" ] || fail "$1.json has ${#values[@]} adapters, not $2"
	for value in "${values[@]}"; do
		test "$value" "$4" "$5" || fail "the hosts counted ${values[*]} $3; expected $4 $5"
	done
}

# perftest_moves SENDER TOOL SIZE [OPTION...]: $ITERATIONS messages, whose bytes leave SENDER.
perftest_moves() {
	local gid=()
	echo "${*:2}"
	# perftest prefers an IPv4 GID, but the UDP link can use only the host's own address.
	[[ $SERVER_HOST != *:* || $device != @(roce|mana)* ]] || gid=(-x 1)
	converse -p -p "$2" -s "$3" -F -n "$ITERATIONS" "${gid[@]}" "${@:4}"
	expect_line client "$3 +$ITERATIONS$PERFTEST_FIGURES"
	expect_counter "$1" tx_bytes -ge $((ITERATIONS * $3))
}
