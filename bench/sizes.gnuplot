# Draws the four tables that bench/sizes leaves in the current directory.
set terminal svg size 920,680 font "sans,13" background "white"
set output "sizes.svg"
set multiplot layout 2,2
set xrange [6:1400000]
set xtics ("8 B" 8, "64 B" 64, "512 B" 512, "4 KiB" 4096, "32 KiB" 32768, "1 MiB" 1048576)

do for [link in "local udp"] {
	names = "roce EFA hfi1 MANA " . (link eq "udp" ? "'UCX, TCP'" : "'UCX, shared memory'")
	do for [probe in "latency throughput"] {
		set title (link eq "udp" ? "UDP link on loopback: " : "Local link: ") . \
			(probe eq "latency" ? "send latency" : "read bandwidth")
		set ylabel probe eq "latency" ? "µs, one way" : "GB/s"
		if (probe eq "latency") { set key top left } else { set key bottom right }
		plot for [series = 1:5] link . "-" . probe . ".txt" skip 1 using 1:series + 1 \
			linestyle series title word(names, series)
	}
}
unset multiplot
