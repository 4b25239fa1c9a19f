# What the charts share. Line styles 1 to 4 are the adapters, and 5 and 6 their references.
set logscale xy
set xtics nomirror
set ytics nomirror
set border 3
set grid linecolor "#dddddd" linetype 1
set style data linespoints
set style line 1 linecolor "#cc79a7" linewidth 2 pointtype 13 pointsize 0.7
set style line 2 linecolor "#e69f00" linewidth 2 pointtype 7 pointsize 0.6
set style line 3 linecolor "#009e73" linewidth 2 pointtype 9 pointsize 0.7
set style line 4 linecolor "#0072b2" linewidth 2 pointtype 5 pointsize 0.6
set style line 5 linecolor "#555555" linewidth 2 pointtype 6 pointsize 0.6 dashtype 2
set style line 6 linecolor "#555555" linewidth 2 pointtype 4 pointsize 0.6 dashtype 3
