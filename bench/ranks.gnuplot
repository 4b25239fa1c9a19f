# Draws the table that bench/ranks leaves in the current directory.
set terminal svg size 640,420 font "sans,13" background "white"
set output "ranks.svg"
set title "An MPI job on two cores"
set xrange [1.8:70]
set xtics (2, 4, 8, 16, 32, 64)
set xlabel "ranks"
set ylabel "seconds for 20 rounds"
set key top left
names = "roce EFA hfi1 TCP 'shared memory'"
plot for [series = 1:5] "ranks.txt" skip 1 using 1:series + 1 \
	linestyle series + (series > 3) title word(names, series)
