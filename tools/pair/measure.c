/*
 * Each process has a source buffer, a sink buffer for RDMA, and a slot for each receive. The leader
 * ends a measurement with a zero-length send, once everything else has completed.
 */
#include "pair/measure.h"

#include <inttypes.h>

#include "pair/must.h"
#include "pair/pattern.h"
#include "util/bits.h"
#include "util/clock.h"

enum {
	DEPTH = 128,
	POLL_BATCH = 16,
	ROUNDS_PER_CLOCK_READ = 16,
	SLOT_BYTES = 17 * 1024, /* not a power of two, or the slots would share cache sets */
	SOURCE_OFFSET = 0,
	SINK_OFFSET = SOURCE_OFFSET + MEASURE_LENGTH_LIMIT,
	SLOTS_OFFSET = SINK_OFFSET + MEASURE_LENGTH_LIMIT,
	MEMORY_BYTES = SLOTS_OFFSET + DEPTH * SLOT_BYTES,
};

/* One process's part in one measurement. */
struct run {
	struct endpoint *endpoint;
	const struct workload *workload;
	unsigned in_flight;
	uint64_t arrivals;
	unsigned latest_slot;
	bool slot_was_filled[DEPTH];
	bool ended;
	struct measurement result;
};

static size_t slot_offset(unsigned slot)
{
	return SLOTS_OFFSET + (size_t)slot * SLOT_BYTES;
}

static void post_receive_slot(struct endpoint *endpoint, unsigned slot)
{
	struct ibv_sge sge = endpoint_sge(endpoint, slot_offset(slot), SLOT_BYTES);

	endpoint_post_receive(endpoint, slot, &sge, 1);
}

void measure_open(struct endpoint *endpoint, const struct qp_kind *kind, const struct pair *pair)
{
	if (!kind->waits_for_receives)
		errx(EXIT_FAILURE, "%s may drop messages; measure a reliable kind", kind->name);
	endpoint_open(endpoint, kind, DEPTH, MEMORY_BYTES);
	endpoint_connect(endpoint, pair);
	for (unsigned slot = 0; slot < DEPTH; slot++)
		post_receive_slot(endpoint, slot);
}

uint32_t measure_length_limit(const struct endpoint *endpoint, enum ibv_wr_opcode opcode,
			      bool is_inline)
{
	uint32_t carried = qp_limits_length(&endpoint->limits, opcode, is_inline);
	uint32_t held = opcode_is_send(opcode) ? SLOT_BYTES : MEASURE_LENGTH_LIMIT;

	return MIN_OF(carried, held);
}

static void post(struct run *run, const struct workload *message)
{
	bool reads = message->opcode == IBV_WR_RDMA_READ;
	struct ibv_sge sge =
		endpoint_sge(run->endpoint, reads ? SINK_OFFSET : SOURCE_OFFSET, message->length);
	struct ibv_send_wr wr = {
		.opcode = message->opcode,
		.send_flags = message->is_inline ? IBV_SEND_INLINE : 0,
		.sg_list = &sge,
		.num_sge = 1,
		.wr.rdma.remote_addr = reads ? SOURCE_OFFSET : SINK_OFFSET,
	};

	endpoint_post(run->endpoint, &wr);
	run->in_flight++;
}

static void take_completions(struct run *run)
{
	struct ibv_wc completions[POLL_BATCH];
	int count = endpoint_wait(run->endpoint, completions, POLL_BATCH);

	for (const struct ibv_wc *wc = completions; wc < completions + count; wc++) {
		if (!(wc->opcode & IBV_WC_RECV)) {
			run->in_flight--;
			continue;
		}
		if (wc->byte_len == 0) {
			run->ended = true;
		} else {
			run->arrivals++;
			run->latest_slot = (unsigned)wc->wr_id;
			run->slot_was_filled[run->latest_slot] = true;
		}
		post_receive_slot(run->endpoint, (unsigned)wc->wr_id);
	}
}

static void drain(struct run *run)
{
	while (run->in_flight)
		take_completions(run);
}

static void fill_source(struct run *run, uint64_t seed)
{
	pattern_fill(run->endpoint->memory + SOURCE_OFFSET, run->workload->length, seed);
}

static void compare(struct run *run, size_t offset, uint64_t seed)
{
	uint32_t length = run->workload->length;
	size_t matched = pattern_match(run->endpoint->memory + offset, length, seed);

	if (matched != length)
		errx(EXIT_FAILURE, "byte %zu of a %u-byte message is wrong", matched, length);
	run->result.compared_bytes += length;
}

static void begin(struct run *run, struct endpoint *endpoint, const struct workload *workload)
{
	*run = (struct run){ .endpoint = endpoint, .workload = workload };
	memset(endpoint->memory + SINK_OFFSET, 0, MEMORY_BYTES - SINK_OFFSET);
	fill_source(run, 0);
	pair_sync(endpoint->pair);
}

/* The leader ends a measurement with this, while the follower polls in await_end(). */
static void announce_end(struct run *run)
{
	static const struct workload end = { .opcode = IBV_WR_SEND };

	post(run, &end);
	drain(run);
}

static void await_end(struct run *run)
{
	while (!run->ended || run->in_flight)
		take_completions(run);
}

static struct measurement share_result(const struct run *run)
{
	const struct pair *pair = run->endpoint->pair;
	struct measurement theirs;

	pair_swap(pair, &run->result, &theirs, sizeof(theirs));
	struct measurement result = pair->leads ? run->result : theirs;
	result.compared_bytes = run->result.compared_bytes + theirs.compared_bytes;
	return result;
}

/* Repeats `round` for the workload's duration, and until all that it posted has completed. */
static void lead(struct run *run, void (*round)(struct run *run))
{
	uint64_t start_ns = clock_now_ns();

	do {
		for (unsigned i = 0; i < ROUNDS_PER_CLOCK_READ; i++)
			round(run);
	} while (clock_now_ns() - start_ns < run->workload->duration_ns);
	drain(run);
	run->result.elapsed_ns = clock_now_ns() - start_ns;
}

/*
 * Waits for the peer's next message and checks it, using its number as the pattern's seed. False if
 * the measurement ended instead.
 */
static bool await_message(struct run *run, uint64_t number)
{
	while (run->arrivals < number && !run->ended)
		take_completions(run);
	if (run->ended)
		return false;
	compare(run,
		opcode_is_send(run->workload->opcode) ? slot_offset(run->latest_slot) : SINK_OFFSET,
		number);
	return true;
}

/* The peer has answered the previous message, so the source is free to change. */
static void send_message(struct run *run, uint64_t number)
{
	while (run->in_flight == DEPTH)
		take_completions(run);
	fill_source(run, number);
	post(run, run->workload);
}

static void ping_pong_round(struct run *run)
{
	uint64_t number = run->arrivals + 1;

	send_message(run, number);
	await_message(run, number);
	run->result.messages += 2;
}

static void read_round(struct run *run)
{
	memset(run->endpoint->memory + SINK_OFFSET, 0, run->workload->length);
	post(run, run->workload);
	drain(run);
	compare(run, SINK_OFFSET, 0);
	run->result.messages++;
}

struct measurement measure_latency(struct endpoint *endpoint, const struct workload *workload)
{
	struct run run;

	begin(&run, endpoint, workload);
	if (endpoint->pair->leads) {
		lead(&run, opcode_takes_receive(workload->opcode) ? ping_pong_round : read_round);
		announce_end(&run);
	} else {
		for (uint64_t number = 1; await_message(&run, number); number++)
			send_message(&run, number);
		await_end(&run);
	}
	return share_result(&run);
}

static void stream_round(struct run *run)
{
	while (run->in_flight == DEPTH)
		take_completions(run);
	post(run, run->workload);
	run->result.messages++;
}

static void compare_stream(struct run *run)
{
	enum ibv_wr_opcode opcode = run->workload->opcode;

	if (opcode_is_send(opcode)) {
		for (unsigned slot = 0; slot < DEPTH; slot++)
			if (run->slot_was_filled[slot])
				compare(run, slot_offset(slot), 0);
	} else if (run->endpoint->pair->leads == (opcode == IBV_WR_RDMA_READ)) {
		compare(run, SINK_OFFSET, 0);
	}
}

struct measurement measure_stream(struct endpoint *endpoint, const struct workload *workload,
				  enum target_mode target)
{
	bool leads = endpoint->pair->leads;
	struct run run;

	begin(&run, endpoint, workload);
	if (leads)
		lead(&run, stream_round);
	if (target == TARGET_SLEEPS)
		pair_sync(endpoint->pair);
	if (leads)
		announce_end(&run);
	else
		await_end(&run);
	compare_stream(&run);

	struct measurement result = share_result(&run);
	if (!leads && opcode_takes_receive(workload->opcode) && run.arrivals != result.messages)
		errx(EXIT_FAILURE, "%" PRIu64 " messages were sent, but %" PRIu64 " arrived",
		     result.messages, run.arrivals);
	return result;
}
