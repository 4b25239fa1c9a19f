# shellcheck shell=bash
# Puts the probe, and all four adapters, in surroundings. A script defines case_* functions and
# then calls run_cases, which gives each a subshell and an empty directory.
# shellcheck source=tests/support/clients.sh
. "$VERBSIM_SOURCE/tests/support/clients.sh"

# shellcheck disable=SC2034
HERE=$(realpath "$(dirname "${BASH_SOURCE[0]}")")
PROBE=$VERBSIM_BUILD/tests/environments/surroundings/probe
# roce and mana cannot share an address.
RUN=("$VERBSIM" run --device "roce,addr=127.0.0.9" --device efa --device mana --device hfi1)
# What two rounds bring to each adapter by RDMA, in bytes.
PAYLOAD=$((4 * (8 + 100001 + 1048576)))

around=()                   # a command that runs `verbsim run`
inside=()                   # one that runs the probe
fabric=(--fabric ./fabric)
declare -A host_of=([lead]=$SERVER_HOST [follow]=$CLIENT_HOST)

# start_probe ROLE [QUIRK]: as the job ROLE.
start_probe() {
	start "$1" "${around[@]}" "${RUN[@]}" "${fabric[@]}" --addr "${host_of[$1]:-$SERVER_HOST}" \
		--stats "$1.json" "${providers[@]}" "${options[@]}" -- "${inside[@]}" "$PROBE" "$@"
}

# start_plainly ROLE [QUIRK]: the same in no special surroundings.
start_plainly() {
	local around=() inside=() PROBE=$VERBSIM_BUILD/tests/environments/surroundings/probe
	start_probe "$@"
}

# finish_quietly NAME...: each has verified its traffic, and nobody had anything else to say.
finish_quietly() {
	local name
	finish "$@"
	for name; do
		[ "$(grep -v '^paused' "$name.out")" = verified ] || fail "$name did not just verify"
	done
}

both_work() {
	start_probe lead
	start_probe follow
	finish_quietly lead follow
}

one_works_with_a_plain_peer() {
	start_probe lead
	start_plainly follow
	finish_quietly lead follow
}

# works_alone alone|threads|forked
works_alone() {
	start_probe "$1"
	finish_quietly "$1"
}

# expect_copies NAME...: on every adapter, the payloads came through the rings.
expect_copies() {
	local name least
	for name; do
		least=$(counter "$name" rx_copied_bytes | sort -n | sed -n 1p)
		[ "$least" -ge $PAYLOAD ] || fail "$name copied only $least of $PAYLOAD bytes"
	done
}

# expect_advice NAME TEXT: verbsim printed one line, which has the text.
expect_advice() {
	[ "$(grep -c '^verbsim: ' "$1.out")" = 1 ] || fail "$1 did not get exactly one line"
	grep -qF -- "$2" <(grep '^verbsim: ' "$1.out") || fail "$1 was not told: $2"
}

need_namespaces() {
	unshare --user --map-current-user --mount --pid --fork --mount-proc --net true ||
		skip "this machine lets no ordinary user make namespaces"
}

# run_cases [PATTERN]
run_cases() {
	local name
	for name in $(compgen -A function case_ | grep -E "${1:-.}"); do
		echo "${name#case_}"
		mkdir "$name"
		(
			trap stop_jobs EXIT
			cd "$name"
			"$name"
		)
	done
}
