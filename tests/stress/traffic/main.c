/*
 * Usage: traffic KIND [lead|follow DIRECTORY]
 *
 * Two processes exchange every sort of request that a kind of QP offers, and check every byte and
 * completion. It forks its peer, unless told to meet one in DIRECTORY. Each process prints a line
 * "NAME REQUESTS BYTES" for each sort that it posted, to set against the adapter's counters.
 */
#include <inttypes.h>
#include <stdio.h>

#include "pair/must.h"
#include "round.h"
#include "support/pair_meet.h"
#include "util/bits.h"

#define KIB 1024
#define MIB (1024 * 1024)

enum {
	SEED = 20240229,
	MEMORY_BYTES = 64 * MIB,
	MIXED_ROUNDS = 8,
	MIXED_LENGTH_BITS = 17,
	COPIES_OF_SHORT_MESSAGES = 4,
	PAGED_ROUNDS = 2,
	PAGED_REQUESTS = 40,
	/* TID RDMA pauses to renumber its packets after 31 segments. */
	MANY_SEGMENTS = 33,
};

/* Each is tried with its two neighbours, as are multiples of the longest send. */
static const uint32_t boundaries[] = {
	1, 8, 64, 128, KIB, 2 * KIB, 4 * KIB, 8 * KIB, 64 * KIB, MIB
};
static const uint32_t long_lengths[] = { 3 * MIB + 4093, 17 * MIB + 5 };

struct tally {
	uint64_t requests;
	uint64_t bytes;
};

struct traffic {
	struct endpoint endpoint;
	struct arena arena;
	struct random random;
	struct plan plans[2]; /* the follower's, then the leader's */
	unsigned rounds;
	struct tally posted[IBV_WR_RDMA_READ + 1][2];   /* by opcode, then by is_inline */
	struct tally convertible[IBV_WR_RDMA_READ + 1]; /* those that TID RDMA could carry */
};

static void meet(struct endpoint *endpoint)
{
	pair_sync(endpoint->pair);
}

static const struct round_ops strict_ops = { meet, endpoint_post, endpoint_post_receive,
					     endpoint_wait };

static void begin_round(struct traffic *traffic)
{
	for (size_t i = 0; i < ARRAY_SIZE(traffic->plans); i++)
		plan_begin(&traffic->plans[i], &traffic->endpoint, &traffic->random);
}

static void run_round(struct traffic *traffic, enum receive_timing timing)
{
	bool leads = traffic->endpoint.pair->leads;
	struct round round = {
		.ops = &strict_ops,
		.number = ++traffic->rounds,
		.endpoint = &traffic->endpoint,
		.arena = &traffic->arena,
		.outgoing = &traffic->plans[leads],
		.incoming = &traffic->plans[!leads],
		.timing = timing,
	};

	for (size_t i = 0; i < ARRAY_SIZE(traffic->plans); i++)
		plan_end(&traffic->plans[i]);
	round_run(&round);
	for (unsigned i = 0; i < round.outgoing->request_count; i++) {
		const struct request *request = &round.outgoing->requests[i];
		struct tally *tally = &traffic->posted[request->opcode][request->is_inline];

		tally->requests++;
		tally->bytes += request->local.length;
	}
}

/* The processes take turns, so each is a passive target half of the time. */
static void try_length(struct traffic *traffic, enum ibv_wr_opcode opcode, uint64_t length)
{
	unsigned copies = length < MIB / 2 ? COPIES_OF_SHORT_MESSAGES : 1;

	if (length > qp_limits_length(&traffic->endpoint.limits, opcode, false))
		return;
	begin_round(traffic);
	for (unsigned i = 0; i < copies; i++)
		plan_add(&traffic->plans[traffic->rounds % 2], opcode, false, (uint32_t)length);
	run_round(traffic, RECEIVES_FIRST);
}

static void try_around(struct traffic *traffic, enum ibv_wr_opcode opcode, uint64_t boundary)
{
	for (uint64_t length = boundary - 1; length <= boundary + 1 && length < 2 * MIB; length++)
		try_length(traffic, opcode, length);
}

static void try_awkward_lengths(struct traffic *traffic, enum ibv_wr_opcode opcode)
{
	for (size_t i = 0; i < ARRAY_SIZE(boundaries); i++)
		try_around(traffic, opcode, boundaries[i]);
	for (uint64_t packets = 1; packets <= 2; packets++)
		try_around(traffic, opcode, packets * traffic->endpoint.limits.send_bytes);
	for (size_t i = 0; i < ARRAY_SIZE(long_lengths); i++)
		try_length(traffic, opcode, long_lengths[i]);
}

static void try_every_inline_length(struct traffic *traffic, enum ibv_wr_opcode opcode)
{
	uint32_t longest = traffic->endpoint.limits.inline_bytes;

	for (uint32_t first = 0; first <= longest; first += PLAN_REQUEST_LIMIT) {
		uint32_t last = MIN_OF(longest, first + PLAN_REQUEST_LIMIT - 1);

		begin_round(traffic);
		for (size_t i = 0; i < ARRAY_SIZE(traffic->plans); i++)
			for (uint32_t length = first; length <= last; length++)
				plan_add(&traffic->plans[i], opcode, true, length);
		run_round(traffic, RECEIVES_FIRST);
	}
}

/* Both processes fill their send queues at once. */
static void try_mixture(struct traffic *traffic, enum receive_timing timing)
{
	begin_round(traffic);
	for (size_t i = 0; i < ARRAY_SIZE(traffic->plans); i++)
		while (traffic->plans[i].request_count < PLAN_REQUEST_LIMIT)
			plan_add_random(&traffic->plans[i], MIXED_LENGTH_BITS);
	run_round(traffic, timing);
}

static uint32_t segment_pages(const struct traffic *traffic)
{
	return traffic->endpoint.kind->segment_bytes / PLAN_PAGE_BYTES;
}

static void add_pages(struct traffic *traffic, struct plan *plan, enum ibv_wr_opcode opcode,
		      uint32_t pages)
{
	struct tally *tally = &traffic->convertible[opcode];

	plan_add_pages(plan, opcode, pages);
	if (pages >= segment_pages(traffic) &&
	    plan == &traffic->plans[traffic->endpoint.pair->leads]) {
		tally->requests++;
		tally->bytes += (uint64_t)pages * PLAN_PAGE_BYTES;
	}
}

/* Both processes at once, so that each grants TID entries while it uses the other's. */
static void try_around_segments(struct traffic *traffic, enum ibv_wr_opcode opcode,
				uint32_t segments)
{
	uint32_t boundary = segments * segment_pages(traffic);

	begin_round(traffic);
	for (size_t i = 0; i < ARRAY_SIZE(traffic->plans); i++)
		for (uint32_t pages = boundary - 1; pages <= boundary + 1; pages++)
			add_pages(traffic, &traffic->plans[i], opcode, pages);
	run_round(traffic, RECEIVES_FIRST);
}

/* Requests of one to three segments, with ordinary ones between them. */
static void try_paged_mixture(struct traffic *traffic)
{
	struct random *random = &traffic->random;
	uint64_t segment = segment_pages(traffic);

	begin_round(traffic);
	for (size_t i = 0; i < ARRAY_SIZE(traffic->plans); i++) {
		for (unsigned added = 0; added < PAGED_REQUESTS; added++) {
			bool reads = random_chance(random, 0.5);

			add_pages(traffic, &traffic->plans[i],
				  reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE,
				  (uint32_t)(segment + random_below(random, 2 * segment)));
			if (random_chance(random, 0.5))
				plan_add_random(&traffic->plans[i], MIXED_LENGTH_BITS);
		}
	}
	run_round(traffic, RECEIVES_FIRST);
}

static void try_whole_pages(struct traffic *traffic)
{
	static const uint32_t segments[] = { 1, 4, MANY_SEGMENTS };

	for (size_t i = 0; i < ARRAY_SIZE(segments); i++) {
		try_around_segments(traffic, IBV_WR_RDMA_WRITE, segments[i]);
		try_around_segments(traffic, IBV_WR_RDMA_READ, segments[i]);
	}
	for (unsigned i = 0; i < PAGED_ROUNDS; i++)
		try_paged_mixture(traffic);
}

static void try_everything(struct traffic *traffic)
{
	const struct endpoint *endpoint = &traffic->endpoint;

	for (size_t i = 0; i < ARRAY_SIZE(plan_opcodes); i++) {
		if (qp_limits_allow(&endpoint->limits, plan_opcodes[i], false))
			try_awkward_lengths(traffic, plan_opcodes[i]);
		if (qp_limits_allow(&endpoint->limits, plan_opcodes[i], true))
			try_every_inline_length(traffic, plan_opcodes[i]);
	}
	for (unsigned i = 0; i < MIXED_ROUNDS; i++)
		try_mixture(traffic, RECEIVES_FIRST);
	if (endpoint->kind->waits_for_receives)
		try_mixture(traffic, RECEIVES_LATE);
	if (endpoint->kind->segment_bytes)
		try_whole_pages(traffic);
}

static void print_tally(const char *prefix, enum ibv_wr_opcode opcode, const char *suffix,
			const struct tally *tally)
{
	if (tally->requests)
		printf("%s%s%s %" PRIu64 " %" PRIu64 "\n", prefix, opcode_name(opcode), suffix,
		       tally->requests, tally->bytes);
}

static void print_tallies(const struct traffic *traffic)
{
	for (const enum ibv_wr_opcode *op = plan_opcodes;
	     op < plan_opcodes + ARRAY_SIZE(plan_opcodes); op++) {
		print_tally("", *op, "", &traffic->posted[*op][false]);
		print_tally("", *op, "_inline", &traffic->posted[*op][true]);
		print_tally("tid_", *op, "", &traffic->convertible[*op]);
	}
}

int main(int argc, char **argv)
{
	static struct traffic traffic = { .random = { SEED } };
	bool leads = argc == 4 && strcmp(argv[2], "lead") == 0;
	bool follows = argc == 4 && strcmp(argv[2], "follow") == 0;
	struct pair pair;

	if (argc != 2 && !leads && !follows)
		errx(EXIT_FAILURE, "usage: traffic KIND [lead|follow DIRECTORY]");
	const struct qp_kind *kind = qp_kind_find(argv[1]);
	if (argc == 2)
		pair_fork(&pair);
	else
		pair_meet(&pair, argv[3], leads);

	endpoint_open(&traffic.endpoint, kind, PLAN_REQUEST_LIMIT, MEMORY_BYTES);
	endpoint_connect(&traffic.endpoint, &pair);
	arena_init(&traffic.arena, &traffic.endpoint);
	try_everything(&traffic);
	print_tallies(&traffic);
	arena_free(&traffic.arena);
	endpoint_close(&traffic.endpoint);
	return pair_finish(&pair);
}
