/* A turn is a payload and then a flag, each an RDMA write. Whoever sees the flag checks the
 * payload. */
#include "pair/must.h"
#include "pair/pattern.h"
#include "session.h"
#include "util/bits.h"

#define SPIN_NS (200 * NS_PER_US)

enum {
	MOST_TURNS = 40,
	LENGTH_BITS = 18,
	PAYLOAD_OFFSET = 64, /* in each area; the flag is at its start */
};

static void write_to_peer(struct endpoint *endpoint, uint32_t offset, uint32_t length)
{
	struct ibv_sge sge = endpoint_sge(endpoint, offset, length);
	struct ibv_send_wr wr = {
		.wr_id = (uint64_t)SEND_QUEUE << QUEUE_SHIFT,
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_RDMA_WRITE,
		.wr.rdma.remote_addr = plan_area_bytes(endpoint) + offset,
	};

	session_ops.post(endpoint, &wr);
}

static void await_writes(struct session *session)
{
	struct ibv_wc completion;

	while (session->sends_in_flight)
		session_ops.wait(&session->endpoint, &completion, 1);
	if (session->is_broken)
		longjmp(session->escape, ESCAPE_LEFT_ALONE);
}

static void strike(struct session *session, uint64_t seed, uint32_t length)
{
	struct endpoint *endpoint = &session->endpoint;

	memcpy(endpoint->memory, &seed, sizeof(seed));
	pattern_fill(endpoint->memory + PAYLOAD_OFFSET, length, seed);
	write_to_peer(endpoint, PAYLOAD_OFFSET, length);
	if (!endpoint->kind->keeps_order)
		await_writes(session);
	write_to_peer(endpoint, 0, sizeof(seed));
	await_writes(session);
}

static void await_turn(struct session *session, uint64_t seed, uint32_t length)
{
	const uint8_t *area = session->endpoint.memory + plan_area_bytes(&session->endpoint);
	size_t matched;

	session_await(session, "a write to show in memory");
	while (__atomic_load_n((const uint64_t *)area, __ATOMIC_ACQUIRE) != seed) {
		uint64_t waited_ns = clock_now_ns() - session->awaited_since_ns;

		if (session->has_peer_left)
			longjmp(session->escape, ESCAPE_LEFT_ALONE);
		if (waited_ns > SPIN_NS)
			session_rest(session, -1, waited_ns / 4);
	}
	matched = pattern_match(area + PAYLOAD_OFFSET, length, seed);
	if (matched != length)
		errx(EXIT_FAILURE,
		     "byte %zu of a %u-byte write is wrong, though the next write has landed",
		     matched, length);
	board->tallies[TALLY_REQUESTS] += 2;
	board->tallies[TALLY_BYTES] += length;
}

void ping_pong_run(struct session *session)
{
	struct endpoint *endpoint = &session->endpoint;
	uint64_t turns = 1 + random_below(&session->shared, MOST_TURNS);
	uint32_t longest = UINT32_C(1) << random_below(&session->shared, LENGTH_BITS);

	session_ops.meet(endpoint);
	for (uint64_t turn = 0; turn < turns; turn++) {
		uint64_t seed = random_next(&session->shared);
		uint32_t length = 1 + (uint32_t)random_below(&session->shared, longest);

		if (turn % 2 == session->pair.leads)
			strike(session, seed, length);
		else
			await_turn(session, seed, length);
	}
	session_ops.meet(endpoint);
	for (size_t area = 0; area < 2; area++)
		memset(endpoint->memory + area * plan_area_bytes(endpoint), session->arena.guard,
		       PAYLOAD_OFFSET + longest);
	board->tallies[TALLY_RALLIES] += session->pair.leads;
}
