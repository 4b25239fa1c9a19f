/* verbsim-demo MODEL: two processes move checked bytes over one adapter, and say how fast. */
#include <inttypes.h>
#include <stdio.h>

#include "pair/measure.h"
#include "pair/must.h"
#include "util/bits.h"
#include "util/clock.h"

#define ROW_FORMAT "  %-13s %10s %13s %12s %9s\n"

enum {
	SMALL_BYTES = 8,
	WARM_UP_MS = 20,
	MEASURE_MS = 150,
};

static const struct operation {
	const char *name;
	enum ibv_wr_opcode latency_opcode; /* a write needs an immediate to be noticed */
	enum ibv_wr_opcode stream_opcode;
	bool is_inline;
} operations[] = {
	{ "send", IBV_WR_SEND, IBV_WR_SEND, false },
	{ "RDMA read", IBV_WR_RDMA_READ, IBV_WR_RDMA_READ, false },
	{ "RDMA write", IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_WRITE, false },
	{ "inline write", IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_WRITE, true },
};

struct cell {
	char text[24];
};

static struct cell figure(double value, const char *unit)
{
	struct cell cell;

	snprintf(cell.text, sizeof(cell.text), "%.2f %s", value, unit);
	return cell;
}

static struct cell size(uint32_t bytes)
{
	bool in_mib = bytes % (1 << 20) == 0;
	struct cell cell;

	snprintf(cell.text, sizeof(cell.text), "%u %s", in_mib ? bytes >> 20 : bytes,
		 in_mib ? "MiB" : "B");
	return cell;
}

static void print_heading(const struct endpoint *endpoint)
{
	printf("%s: two processes on %s, over %s\n\n",
	       ibv_get_device_name(endpoint->context->device),
	       endpoint->pair->shares_core ? "one core" : "a core each",
	       endpoint->kind->description);
	printf(ROW_FORMAT, "operation", "latency", "bandwidth", "at size", "bytes");
}

static void print_row(const char *name, const struct measurement *latency,
		      const struct measurement *stream, uint32_t length)
{
	double latency_us = (double)latency->elapsed_ns / NS_PER_US / (double)latency->messages;
	double gb_per_s = (double)stream->messages * length / (double)stream->elapsed_ns;

	printf(ROW_FORMAT, name, figure(latency_us, "us").text, figure(gb_per_s, "GB/s").text,
	       size(length).text, "verified");
	fflush(stdout);
}

/* Returns how many bytes were compared. */
static uint64_t show(struct endpoint *endpoint, const struct operation *operation)
{
	struct workload small = { operation->latency_opcode, operation->is_inline, SMALL_BYTES,
				  WARM_UP_MS * NS_PER_MS };
	struct workload large = { operation->stream_opcode, operation->is_inline, 0,
				  MEASURE_MS * NS_PER_MS };

	struct measurement warm_up = measure_latency(endpoint, &small);
	small.duration_ns = large.duration_ns;
	struct measurement latency = measure_latency(endpoint, &small);
	large.length = measure_length_limit(endpoint, large.opcode, large.is_inline);
	struct measurement stream = measure_stream(endpoint, &large, TARGET_POLLS);

	if (endpoint->pair->leads)
		print_row(operation->name, &latency, &stream, large.length);
	return warm_up.compared_bytes + latency.compared_bytes + stream.compared_bytes;
}

int main(int argc, char **argv)
{
	struct endpoint endpoint;
	struct pair pair;
	uint64_t compared_bytes = 0;

	if (argc != 2)
		errx(EXIT_FAILURE, "takes one argument, a model; `verbsim demo` runs it");
	const struct qp_kind *kind = qp_kind_find(argv[1]);
	pair_fork(&pair);
	pair_pin(&pair);
	measure_open(&endpoint, kind, &pair);

	if (pair.leads)
		print_heading(&endpoint);
	for (const struct operation *op = operations; op < operations + ARRAY_SIZE(operations);
	     op++)
		if (qp_limits_allow(&endpoint.limits, op->stream_opcode, op->is_inline))
			compared_bytes += show(&endpoint, op);
	if (pair.leads)
		printf("\nLatency is for %d bytes, one way; a read is a round trip.\n"
		       "%" PRIu64 " bytes were compared with what was sent, and none differed.\n",
		       SMALL_BYTES, compared_bytes);
	endpoint_close(&endpoint);
	return pair_finish(&pair);
}
