/*
 * Usage: idle KIND
 *
 * Prints what a process with one idle QP costs: "PERCENT_OF_A_CORE RESIDENT_BYTES". The QP first
 * sends itself a message, so that all that starts on first use has started.
 */
#include <stdio.h>
#include <unistd.h>

#include "pair/endpoint.h"
#include "pair/must.h"
#include "util/clock.h"

enum {
	DEPTH = 128,
	BUFFER_BYTES = 4096,
	IDLE_S = 2,
};

static void send_to_self(struct endpoint *endpoint)
{
	struct ibv_sge sge = endpoint_sge(endpoint, 0, BUFFER_BYTES);
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND };
	struct ibv_wc completion;

	endpoint_post_receive(endpoint, 0, &sge, 1);
	endpoint_post(endpoint, &send);
	endpoint_wait(endpoint, &completion, 1);
	endpoint_wait(endpoint, &completion, 1);
}

/* Of all the process's threads. */
static double cpu_seconds(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

/* statm and status may lag behind; this file is counted when it is read. */
static long resident_bytes(void)
{
	FILE *file = must_exist(fopen("/proc/self/smaps_rollup", "re"), "smaps_rollup");
	char line[256];
	long kib = 0;

	while (fgets(line, sizeof(line), file))
		if (strncmp(line, "Rss:", 4) == 0)
			kib = strtol(line + 4, NULL, 10);
	fclose(file);
	return kib * 1024;
}

int main(int argc, char **argv)
{
	struct endpoint endpoint;

	if (argc != 2)
		errx(EXIT_FAILURE, "usage: idle KIND");
	endpoint_open(&endpoint, qp_kind_find(argv[1]), DEPTH, BUFFER_BYTES);
	endpoint_connect(&endpoint, NULL);
	send_to_self(&endpoint);

	double before = cpu_seconds();
	sleep(IDLE_S);
	double percent = 100 * (cpu_seconds() - before) / IDLE_S;
	printf("%f %ld\n", percent, resident_bytes());
	endpoint_close(&endpoint);
	return EXIT_SUCCESS;
}
