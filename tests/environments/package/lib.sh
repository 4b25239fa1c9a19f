# shellcheck shell=bash
# For tests that use verbsim as another project would. The small project is in project/.
# shellcheck source=tests/support/cli.sh
. "$VERBSIM_SOURCE/tests/support/cli.sh"

TIME_LIMIT_S=100
HERE=$VERBSIM_SOURCE/tests/environments/package
VERSION=$("$VERBSIM" --version | cut -d ' ' -f 2)

# unpack PACKAGES_DIRECTORY PREFIX
unpack() {
	mkdir "$2"
	tar --extract --file "$1/verbsim-$VERSION"-*.tar.gz --strip-components 1 --directory "$2"
}

# make_repository DIRECTORY: a git repository of the sources as they are now, committed or not.
make_repository() {
	git init --quiet --initial-branch main "$1"
	tar --create --directory "$VERBSIM_SOURCE" --exclude-tag-all CMakeCache.txt --anchored \
		--exclude ./.git --exclude ./build --exclude './build-*' . | tar --extract --directory "$1"
	git -C "$1" add --all
	git -C "$1" -c user.name=test -c user.email=test@localhost commit --quiet --message Sources
}

copy_project() {
	cp -r "$HERE/project" project
	cp "$VERBSIM_SOURCE/examples/hello.c" project
}

# Runs the project's CTests, in the tree ./tree.
run_ctest() {
	expect 0 env --chdir tree ctest --output-on-failure --parallel 2
	has last.out '0 tests failed out of 6'
}

# Removes the empty directories that the tree's tests left of their fabrics.
remove_fabrics() {
	local name
	grep -oh 'ctest-[0-9a-f]\{16\}' tree/CTestTestfile.cmake | while read -r name; do
		rm -rf "/tmp/verbsim-$UID/$name"
	done
}

# use_action ACTION_DIRECTORY [INPUT=VALUE...]: runs its steps, and takes on what they export.
use_action() {
	local line
	export RUNNER_TEMP="$PWD/runner temp" GITHUB_PATH=$PWD/path GITHUB_ENV=$PWD/env
	mkdir -p "$RUNNER_TEMP"
	expect 0 /usr/bin/python3 "$HERE/run_action.py" "$@"
	PATH=$(cat "$GITHUB_PATH"):$PATH
	while read -r line; do
		export "${line?}"
	done <"$GITHUB_ENV"
}

# A prefix with a space is reached through a link.
trap 'find "/tmp/verbsim-$UID" -maxdepth 1 -lname "$TEST_DIR/*" -delete 2>/dev/null' EXIT
