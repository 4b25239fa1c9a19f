/*
 * An arrival is matched to whichever request it could be, and each request and receive may be
 * matched once; in order, if the kind of QP keeps one. A process with nothing to wait for sleeps in
 * read(), so plain reads and writes must complete without its help.
 */
#include "round.h"

#include <endian.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "pair/must.h"
#include "util/bits.h"

enum {
	CHAIN_LIMIT = 40,
	POLL_BATCH = 7,
};

struct progress {
	const struct round *round;
	bool completed[PLAN_REQUEST_LIMIT]; /* outgoing requests */
	bool arrived[PLAN_REQUEST_LIMIT];   /* incoming requests */
	bool consumed[PLAN_REQUEST_LIMIT];  /* receives */
};

const char *opcode_name(enum ibv_wr_opcode opcode)
{
	static const char *const names[] = {
		[IBV_WR_SEND] = "send",
		[IBV_WR_SEND_WITH_IMM] = "send_imm",
		[IBV_WR_RDMA_READ] = "read",
		[IBV_WR_RDMA_WRITE] = "write",
		[IBV_WR_RDMA_WRITE_WITH_IMM] = "write_imm",
	};

	return names[opcode];
}

__attribute__((format(printf, 2, 3), noreturn)) static void fail(const struct round *round,
								 const char *format, ...)
{
	char text[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	errx(EXIT_FAILURE, "round %u, at the %s: %s", round->number,
	     round->endpoint->pair->leads ? "leader" : "follower", text);
}

static void expect_field(const struct round *round, const char *field, uint32_t found,
			 uint32_t expected)
{
	if (found != expected)
		fail(round, "a completion's %s is %#x, not %#x", field, found, expected);
}

static uint64_t make_id(const struct round *round, enum queue queue, unsigned index)
{
	return (uint64_t)queue << QUEUE_SHIFT | (uint64_t)round->number << 32 | index;
}

/* Marks the work request that a completion names as done, and returns its index. */
static unsigned claim_id(const struct round *round, enum queue queue, uint64_t id, bool *done,
			 unsigned count)
{
	uint32_t index = (uint32_t)id;

	if (index >= count || id != make_id(round, queue, index))
		fail(round, "wr_id %#" PRIx64 " is not outstanding on that queue", id);
	if (done[index])
		fail(round, "wr_id %#" PRIx64 " completed twice", id);
	if (round->endpoint->kind->keeps_order && index && !done[index - 1])
		fail(round, "wr_id %#" PRIx64 " completed out of order", id);
	done[index] = true;
	return index;
}

static int to_sges(const struct round *round, const struct buffer *buffer, struct ibv_sge *sges)
{
	for (unsigned i = 0; i < buffer->piece_count; i++)
		sges[i] = endpoint_sge(round->endpoint, buffer->pieces[i].offset,
				       buffer->pieces[i].length);
	return (int)buffer->piece_count;
}

/* Checks that a buffer holds the request's payload, then wipes it. */
static void take_payload(const struct round *round, const struct request *request,
			 const struct buffer *buffer)
{
	size_t matched = arena_match(round->arena, buffer, 0, buffer->length, request->seed);

	if (matched != buffer->length)
		fail(round, "byte %zu of a %u-byte %s%s is wrong", matched, buffer->length,
		     request->is_inline ? "inline " : "", opcode_name(request->opcode));
	arena_wipe(round->arena, buffer, buffer->length);
}

static void fill_sources(const struct round *round)
{
	arena_prepare(round->arena, &round->outgoing->initiator);
	arena_prepare(round->arena, &round->incoming->target);
	for (unsigned i = 0; i < round->outgoing->request_count; i++) {
		const struct request *request = &round->outgoing->requests[i];

		if (request->opcode != IBV_WR_RDMA_READ)
			arena_fill(round->arena, &request->local, request->seed);
	}
	for (unsigned i = 0; i < round->incoming->request_count; i++) {
		const struct request *request = &round->incoming->requests[i];

		if (request->opcode == IBV_WR_RDMA_READ)
			arena_fill(round->arena, &request->remote, request->seed);
	}
}

static void post_receives(const struct round *round)
{
	for (unsigned i = 0; i < round->incoming->receive_count; i++) {
		struct ibv_sge sges[ENDPOINT_SGE_LIMIT];
		int count = to_sges(round, &round->incoming->receives[i], sges);

		round->ops->post_receive(round->endpoint, make_id(round, RECEIVE_QUEUE, i), sges,
					 count);
	}
}

static void post_chain(const struct round *round, unsigned first, unsigned count)
{
	const struct request *requests = &round->outgoing->requests[first];
	struct ibv_sge sges[CHAIN_LIMIT][ENDPOINT_SGE_LIMIT];
	struct ibv_send_wr chain[CHAIN_LIMIT];

	for (unsigned i = 0; i < count; i++)
		chain[i] = (struct ibv_send_wr){
			.wr_id = make_id(round, SEND_QUEUE, first + i),
			.next = i + 1 < count ? &chain[i + 1] : NULL,
			.sg_list = sges[i],
			.num_sge = to_sges(round, &requests[i].local, sges[i]),
			.opcode = requests[i].opcode,
			.send_flags = requests[i].is_inline ? IBV_SEND_INLINE : 0,
			.imm_data = htobe32(requests[i].immediate),
			.wr.rdma.remote_addr = requests[i].remote.pieces[0].offset,
		};
	round->ops->post(round->endpoint, chain);
	/* Inline data belongs to the caller again as soon as it is posted. */
	for (unsigned i = 0; i < count; i++)
		if (requests[i].is_inline)
			take_payload(round, &requests[i], &requests[i].local);
}

static void post_requests(const struct round *round)
{
	const struct plan *plan = round->outgoing;

	for (unsigned posted = 0; posted < plan->request_count;) {
		unsigned wanted = 1 + (unsigned)(plan->requests[posted].seed % CHAIN_LIMIT);
		unsigned count = MIN_OF(wanted, plan->request_count - posted);

		post_chain(round, posted, count);
		posted += count;
	}
}

static void check_completed(struct progress *progress, const struct ibv_wc *wc)
{
	const struct round *round = progress->round;
	unsigned index = claim_id(round, SEND_QUEUE, wc->wr_id, progress->completed,
				  round->outgoing->request_count);
	const struct request *request = &round->outgoing->requests[index];
	enum ibv_wc_opcode expected = IBV_WC_RDMA_WRITE;

	if (opcode_is_send(request->opcode))
		expected = IBV_WC_SEND;
	else if (request->opcode == IBV_WR_RDMA_READ)
		expected = round->endpoint->kind->read_completes_as;
	expect_field(round, "opcode", wc->opcode, expected);
	if (!request->is_inline)
		take_payload(round, request, &request->local);
}

static bool could_be(const struct round *round, const struct request *request,
		     const struct ibv_wc *wc, const struct buffer *receive)
{
	uint32_t length = request->local.length;
	uint32_t prefix = round->endpoint->kind->receive_prefix;
	bool has_immediate = wc->wc_flags & IBV_WC_WITH_IMM;

	if (has_immediate != opcode_has_immediate(request->opcode) ||
	    (has_immediate && be32toh(wc->imm_data) != request->immediate))
		return false;
	if (request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM)
		return wc->opcode == IBV_WC_RECV_RDMA_WITH_IMM && wc->byte_len == length;
	return opcode_is_send(request->opcode) && wc->opcode == IBV_WC_RECV &&
	       wc->byte_len == prefix + length &&
	       arena_match(round->arena, receive, prefix, length, request->seed) == length;
}

static const struct request *claim_arrival(struct progress *progress, const struct ibv_wc *wc,
					   const struct buffer *receive)
{
	const struct round *round = progress->round;

	for (unsigned i = 0; i < round->incoming->request_count; i++) {
		const struct request *request = &round->incoming->requests[i];

		if (!progress->arrived[i] && could_be(round, request, wc, receive)) {
			progress->arrived[i] = true;
			return request;
		}
		if (round->endpoint->kind->keeps_order && !progress->arrived[i] &&
		    opcode_takes_receive(request->opcode))
			break;
	}
	fail(round,
	     "nothing still to arrive has opcode %#x, byte_len %u, wc_flags %#x, immediate %#x "
	     "and these bytes: the message is damaged, repeated or early",
	     wc->opcode, wc->byte_len, wc->wc_flags, be32toh(wc->imm_data));
}

static void check_received(struct progress *progress, const struct ibv_wc *wc)
{
	const struct round *round = progress->round;
	const struct endpoint *endpoint = round->endpoint;
	unsigned index = claim_id(round, RECEIVE_QUEUE, wc->wr_id, progress->consumed,
				  round->incoming->receive_count);
	const struct buffer *receive = &round->incoming->receives[index];
	const struct request *request = claim_arrival(progress, wc, receive);

	expect_field(round, "other wc_flags", wc->wc_flags & ~IBV_WC_WITH_IMM,
		     endpoint->kind->receive_flags);
	if (endpoint->kind->names_sender) {
		expect_field(round, "src_qp", wc->src_qp, endpoint->peer.qp_num);
		expect_field(round, "slid", wc->slid, endpoint->peer.lid);
	}
	if (opcode_is_send(request->opcode))
		arena_wipe(round->arena, receive, wc->byte_len);
	else
		take_payload(round, request, &request->remote);
}

static void check_completions(const struct round *round)
{
	struct progress progress = { .round = round };
	int awaited = (int)(round->outgoing->request_count + round->incoming->receive_count);

	while (awaited > 0) {
		struct ibv_wc completions[POLL_BATCH];
		int count = round->ops->wait(round->endpoint, completions, POLL_BATCH);

		for (const struct ibv_wc *wc = completions; wc < completions + count; wc++) {
			expect_field(round, "qp_num", wc->qp_num, round->endpoint->qp->qp_num);
			expect_field(round, "vendor_err", wc->vendor_err, 0);
			if (wc->opcode & IBV_WC_RECV)
				check_received(&progress, wc);
			else
				check_completed(&progress, wc);
		}
		awaited -= count;
	}
}

static void check_guards(const struct round *round, const struct area *area)
{
	int64_t offset = arena_find_damage(round->arena, area);

	if (offset >= 0)
		fail(round, "the guard byte at offset %" PRId64 " was overwritten", offset);
}

/* Once the peer has all its completions, its requests that take no receive are complete too. */
static void check_aftermath(const struct round *round)
{
	struct ibv_wc extra;

	for (unsigned i = 0; i < round->incoming->request_count; i++) {
		const struct request *request = &round->incoming->requests[i];

		if (!opcode_takes_receive(request->opcode))
			take_payload(round, request, &request->remote);
	}
	if (endpoint_poll(round->endpoint, &extra, 1))
		fail(round, "an extra completion came, with wr_id %#" PRIx64, extra.wr_id);
	check_guards(round, &round->outgoing->initiator);
	check_guards(round, &round->incoming->target);
}

void round_run(const struct round *round)
{
	fill_sources(round);
	if (round->timing == RECEIVES_FIRST)
		post_receives(round);
	round->ops->meet(round->endpoint);
	post_requests(round);
	if (round->timing == RECEIVES_LATE) {
		round->ops->meet(round->endpoint);
		post_receives(round);
	}
	check_completions(round);
	round->ops->meet(round->endpoint);
	check_aftermath(round);
}
