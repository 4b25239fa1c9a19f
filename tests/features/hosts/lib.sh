# shellcheck shell=bash
# What the tests of hosts share.
# shellcheck disable=SC2034
# shellcheck source=tests/support/cli.sh
. "$VERBSIM_SOURCE/tests/support/cli.sh"

GREETER=$VERBSIM_BUILD/tests/features/hosts/greeter
PORT=17471 # the greeter's, on its own host's address

# hosts STATUS COUNT ARG...: `verbsim run` on that many hosts.
hosts() {
	expect "$1" "$VERBSIM" run --fabric ./fabric --hosts "${@:2}"
}

# pair STATUS ARG...
pair() {
	expect "$1" "$VERBSIM" pair --fabric ./fabric "${@:2}"
}

# prints WORD...: these are the words on the last command's standard output.
prints() {
	same "$(xargs <last.out)" "$*"
}

# has_ended FILE...: no process is left that has the id in one of these.
has_ended() {
	local file
	for file; do
		[ -s "$file" ] || fail "$file is missing"
		[[ $(state_of "$file") = @(|Z) ]] || fail "the process in $file is still there"
	done
}

# state_of FILE: the letter that /proc has for the process with that id, if any.
state_of() {
	sed -E 's/.*\) (.).*/\1/' "/proc/$(cat "$1")/stat" 2>/dev/null || true
}
