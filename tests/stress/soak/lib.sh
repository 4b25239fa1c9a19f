# shellcheck shell=bash
# What the long jobs share. A job sources it while its own $1 is the build directory.
# shellcheck disable=SC2034
set -euo pipefail

VERBSIM_SOURCE=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../..")
build=$(realpath "$1")
mapfile -t MODELS <"$build/tests/models"
mapfile -t RC_MODELS <"$build/tests/rc-models"

# run_test COMMAND...
run_test() {
	"$VERBSIM_SOURCE/tests/support/run-test" "$build" "$@"
}
