# shellcheck shell=bash
# The buggy programs, and what finds each.
# shellcheck source=tests/support/cli.sh
. "$VERBSIM_SOURCE/tests/support/cli.sh"

PROGRAMS=$VERBSIM_BUILD/tests/features/hunt
TIME_LIMIT_S=100

# NAME MODEL TOOL CLUE. The tool is hunt, errors (hunt --errors) or check, and prints the clue.
# shellcheck disable=SC2034
BUGS='early_reuse roce hunt late_read=
early_dereg roce hunt late_read=
early_destroy roce hunt late_read=
reply_first roce hunt late_ack=
poll_then_arm roce hunt late_arm=
late_receive roce hunt slow=
no_credits roce hunt slow=
two_qps roce hunt skew=
srd_order efa hunt reorder=
last_byte efa hunt reorder=
unchecked_mr roce errors ibv_reg_mr()
stale_cache roce check [unmapped-in-use]
missing_receive roce check [no-receive]
unsignaled roce check [never-signalled]
held_event roce check [unacknowledged-events]
wrong_psn roce check [ends-differ]'

# program_of NAME
program_of() {
	if [ -e "$PROGRAMS/bug_$1" ]; then
		echo "$PROGRAMS/bug_$1"
	else
		echo "$VERBSIM_BUILD/examples/bug_$1"
	fi
}

# hunt STATUS ARG...
hunt() {
	expect "$1" "$VERBSIM" hunt "${@:2}"
}

# count_failures RUNS: how often the command that the last hunt printed fails.
count_failures() {
	local run failures=0
	for ((run = 0; run < $1; run++)); do
		sh -c "$(tail -n 1 last.out)" >replay.log 2>&1 </dev/null || failures=$((failures + 1))
	done
	echo $failures
}
