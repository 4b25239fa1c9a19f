# shellcheck shell=bash
# What the tests of `verbsim stats` and of --pcap share.
# shellcheck source=tests/support/clients.sh
. "$VERBSIM_SOURCE/tests/support/clients.sh"

WAIT_LIMIT_S=30
# Loopback addresses that no other test's UDP sockets have.
NET=127.$((128 + $$ / 256 % 127)).$(($$ % 256))

# same ACTUAL EXPECTED
same() {
	[ "$1" = "$2" ] || fail "got '$1' instead of '$2'"
}

# has FILE PATTERN
has() {
	grep -Eq -- "$2" "$1" || fail "$1 has nothing like '$2'"
}

# eventually COMMAND...
eventually() {
	local deadline=$((SECONDS + WAIT_LIMIT_S))
	until "$@"; do
		[ $SECONDS -lt $deadline ] || fail "never true: $*"
		sleep 0.02
	done
}

# refused PATTERN ARG...: verbsim must fail with that message, and print nothing else.
refused() {
	local status=0
	"$VERBSIM" "${@:2}" >refused.out 2>&1 || status=$?
	same $status 125
	same "$(wc -l <refused.out)" 1
	has refused.out "$1"
}

# start_pair 'CLIENT_OPTION...' COMMAND...: a perftest server on $NET.2, and its client on $NET.3.
start_pair() {
	local shared=("${options[@]}") own
	local options=("${shared[@]}" --addr "$NET.2")
	read -ra own <<<"$1"
	serve start_simulated -p "${@:2}"
	options=("${shared[@]}" --addr "$NET.3" "${own[@]}")
	start_simulated client "${@:2}" -p "$port" 127.0.0.1
}
