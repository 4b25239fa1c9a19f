# shellcheck shell=bash
# What the scripts that draw a chart share. Source it with the build directory as $1.

# shellcheck source=bench/probes.sh
. "$(dirname "$0")/probes.sh"
REPEATS=${REPEATS:-3}
OUTPUT=$VERBSIM_BUILD/bench

# table PROBE 'SERIES...' X...: prints a line for each X, with a column for each series, from
# `PROBE SERIES X`. The series take turns.
table() {
	local x series turn line
	local -A samples
	echo "x $2"
	for x in "${@:3}"; do
		samples=() line=$x
		for ((turn = 0; turn < REPEATS; turn++)); do
			for series in $2; do
				"$1" "$series" "$x"
				samples[$series]+=" $result"
			done
		done
		for series in $2; do
			# shellcheck disable=SC2086 # one argument for each sample
			line+=" $(median ${samples[$series]})"
		done
		echo "$line"
	done
}

# draw NAME
draw() {
	(cd "$OUTPUT" && gnuplot "$VERBSIM_SOURCE"/bench/{plot_style,"$1"}.gnuplot)
	echo "Drew $OUTPUT/$1.svg, from the tables beside it"
}

need gnuplot gnuplot-nox
