# shellcheck shell=bash
# What the checker's tests add to the clients' helpers.
# shellcheck source=tests/support/clients.sh
. "$VERBSIM_SOURCE/tests/support/clients.sh"

# shellcheck disable=SC2034 # for the scripts that source this
MISUSE=$VERBSIM_BUILD/tests/features/check/misuse
options=(--check)

# finish_with NAME STATUS
finish_with() {
	local status=0
	wait "${job_of[$1]}" || status=$?
	unset "job_of[$1]"
	[ "$status" = "$2" ] || fail "$1 exited with $status, not $2"
}

# expect_finding NAME error|note RULE PATTERN
expect_finding() {
	expect_line "$1" "verbsim: $2 \[$3\] in process [0-9]+: .*$4.*"
}

expect_silence() {
	! grep -v '^verbsim: summary: ' "$1.out" | grep '^verbsim: ' || fail "$1 drew a finding"
}
