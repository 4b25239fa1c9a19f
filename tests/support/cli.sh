# shellcheck shell=bash
# For tests of the verbsim command. A script defines test_* functions and then calls run_tests,
# which gives each a subshell and an empty directory.
set -uo pipefail
export LC_ALL=C
# With an unreadable directory in PATH, a missing program would count as forbidden.
export PATH=/usr/local/bin:/usr/bin:/bin

TIME_LIMIT_S=20

fail() {
	echo "$*"
	tail -v ./*.out ./*.err 2>/dev/null
	exit 1
}

# expect STATUS COMMAND...: leaves what the command prints in last.out and last.err.
expect() {
	local status=0
	timeout --signal=KILL $TIME_LIMIT_S "${@:2}" >last.out 2>last.err || status=$?
	[ $status = "$1" ] || fail "exit status $status instead of $1: ${*:2}"
}

# run STATUS ARG...: the same for `verbsim run` on an EFA and a private fabric.
run() {
	expect "$1" "$VERBSIM" run --device efa --fabric ./fabric "${@:2}"
}

# has FILE TEXT...
has() {
	local text
	for text in "${@:2}"; do
		grep -qF -- "$text" "$1" || fail "$1 lacks: $text"
	done
}

# same ACTUAL EXPECTED
same() {
	[ "$1" = "$2" ] || fail "got '$1' instead of '$2'"
}

# reports_error TEXT...: the last command printed one line, on standard error, with all of these.
reports_error() {
	same "$(cat last.out)" ''
	same "$(wc -l <last.err)" 1
	has last.err 'verbsim: ' "$@"
}

# refuses 'OPTION...' TEXT...: `verbsim run` rejects these options and starts nothing.
refuses() {
	local options
	read -ra options <<<"$1"
	run 125 "${options[@]}" -- echo started
	reports_error "${@:2}"
}

# start SCRIPT [OPTION...]: runs a shell script under verbsim in the background, and sets $job.
# `hear` reads a line that the script prints and `tell` sends it one.
start() {
	mkfifo to-job from-job
	env --default-signal "$VERBSIM" run --device efa --fabric ./fabric "${@:2}" -- sh -c "$1" \
		<to-job >from-job 2>job.err &
	job=$!
	exec 3>to-job 4<from-job
	rm to-job from-job
}

# hear: sets $REPLY.
hear() {
	read -r -t $TIME_LIMIT_S <&4 || fail "the program said nothing"
}

tell() {
	echo "$1" >&3
}

# hear_silence: returns once every process of the job has gone.
hear_silence() {
	local status=0
	read -r -t $TIME_LIMIT_S <&4 || status=$?
	[ $status = 1 ] || fail "the program is still there"
}

# finish STATUS
finish() {
	local status=0
	wait "$job" 2>/dev/null || status=$?
	same $status "$1"
}

run_tests() {
	local name status failures=0
	for name in $(compgen -A function test_); do
		mkdir "$name"
		# Not a condition of `if`, where the shell would ignore -e.
		(
			set -e
			cd "$name"
			"$name"
		)
		status=$?
		[ $status = 0 ] && echo "ok ${name#test_}" && continue
		echo "FAILED ${name#test_}"
		failures=$((failures + 1))
	done
	[ $failures = 0 ]
}
