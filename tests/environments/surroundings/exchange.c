#include "exchange.h"

#include "pair/must.h"
#include "pair/pattern.h"
#include "util/bits.h"

enum {
	PAGE = 4096,
	LONGEST = 1 << 20,
	DEPTH = 16,
	SEND_BYTES = 5000,
	TRANSFERS = 3,
	STROKES = 8,
	AREA_BYTES = TRANSFERS * LONGEST,
};

/* Of memory. Each RDMA transfer has a part of its own in each. */
enum area {
	OUTBOX,
	WRITTEN,
	FETCHED,
	RECEIVED, /* only its first part is ever written */
};

#define MEMORY_BYTES ((RECEIVED + 1) * AREA_BYTES)

static const char *const kinds[EXCHANGE_ADAPTERS] = { "roce-rc", "srd", "mana-rc", "hfi1-rc" };
static const uint32_t lengths[TRANSFERS] = { 8, 100001, LONGEST };

static const struct exchange_end *beyond_ends(const struct exchange *exchange)
{
	return exchange->ends + EXCHANGE_ADAPTERS;
}

static size_t place_of(enum area area, size_t transfer)
{
	return area * AREA_BYTES + transfer * LONGEST;
}

static void move_to_heap(struct exchange_end *end)
{
	struct endpoint *endpoint = &end->endpoint;

	end->mapped_memory = endpoint->memory;
	end->mapped_mr = endpoint->mr;
	endpoint->memory = must_exist(aligned_alloc(PAGE, MEMORY_BYTES), "aligned_alloc");
	endpoint->mr = must_exist(ibv_reg_mr(endpoint->pd, endpoint->memory, MEMORY_BYTES,
					     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ |
						     IBV_ACCESS_REMOTE_WRITE),
				  "ibv_reg_mr");
}

void exchange_open(struct exchange *exchange, const struct pair *pair)
{
	*exchange = (struct exchange){ .pair = pair };
	for (struct exchange_end *end = exchange->ends; end < beyond_ends(exchange); end++) {
		endpoint_open(&end->endpoint, qp_kind_find(kinds[end - exchange->ends]), DEPTH,
			      PAGE);
		move_to_heap(end);
		endpoint_connect(&end->endpoint, pair);
	}
}

void exchange_close(struct exchange *exchange)
{
	for (struct exchange_end *end = exchange->ends; end < beyond_ends(exchange); end++) {
		must_succeed(ibv_dereg_mr(end->endpoint.mr), "ibv_dereg_mr");
		free(end->endpoint.memory);
		end->endpoint.memory = end->mapped_memory;
		end->endpoint.mr = end->mapped_mr;
		endpoint_close(&end->endpoint);
	}
}

static bool leads(const struct exchange *exchange)
{
	return !exchange->pair || exchange->pair->leads;
}

static void meet(const struct exchange *exchange)
{
	if (exchange->pair)
		pair_sync(exchange->pair);
}

static uint64_t seed_of(const struct exchange *exchange, bool is_leaders, size_t transfer)
{
	return (exchange->rounds * 2 + is_leaders) * TRANSFERS + transfer;
}

static void prepare(const struct exchange *exchange, struct endpoint *endpoint)
{
	struct ibv_sge room = endpoint_sge(endpoint, place_of(RECEIVED, 0), SEND_BYTES);

	for (size_t i = 0; i < TRANSFERS; i++)
		pattern_fill(endpoint->memory + place_of(OUTBOX, i), lengths[i],
			     seed_of(exchange, leads(exchange), i));
	endpoint_post_receive(endpoint, 0, &room, 1);
}

static void post(struct endpoint *endpoint, enum ibv_wr_opcode opcode, size_t local, size_t remote,
		 uint32_t length)
{
	struct ibv_sge sge = endpoint_sge(endpoint, local, length);

	endpoint_post(endpoint, &(struct ibv_send_wr){ .opcode = opcode,
						       .sg_list = &sge,
						       .num_sge = 1,
						       .wr.rdma.remote_addr = remote });
}

static void post_all(struct endpoint *endpoint)
{
	post(endpoint, IBV_WR_SEND, place_of(OUTBOX, TRANSFERS - 1), 0, SEND_BYTES);
	for (size_t i = 0; i < TRANSFERS; i++) {
		post(endpoint, IBV_WR_RDMA_WRITE, place_of(OUTBOX, i), place_of(WRITTEN, i),
		     lengths[i]);
		post(endpoint, IBV_WR_RDMA_READ, place_of(FETCHED, i), place_of(OUTBOX, i),
		     lengths[i]);
	}
}

static void await(struct exchange *exchange, int completions)
{
	struct ibv_wc completion;

	for (struct exchange_end *end = exchange->ends; end < beyond_ends(exchange); end++)
		for (int i = 0; i < completions; i++)
			endpoint_wait(&end->endpoint, &completion, 1);
}

static void expect(const struct endpoint *endpoint, size_t place, uint32_t length, uint64_t seed)
{
	size_t matched = pattern_match(endpoint->memory + place, length, seed);

	if (matched != length)
		errx(EXIT_FAILURE, "%s: byte %zu of the %u at %#zx is wrong", endpoint->kind->name,
		     matched, length, place);
}

static void verify(const struct exchange *exchange, const struct endpoint *endpoint)
{
	bool peer_leads = !exchange->pair || !exchange->pair->leads;

	expect(endpoint, place_of(RECEIVED, 0), SEND_BYTES,
	       seed_of(exchange, peer_leads, TRANSFERS - 1));
	for (size_t i = 0; i < TRANSFERS; i++) {
		expect(endpoint, place_of(WRITTEN, i), lengths[i],
		       seed_of(exchange, peer_leads, i));
		expect(endpoint, place_of(FETCHED, i), lengths[i],
		       seed_of(exchange, peer_leads, i));
	}
}

void exchange_round(struct exchange *exchange, void (*before_posting)(const struct exchange *))
{
	exchange->rounds++;
	for (struct exchange_end *end = exchange->ends; end < beyond_ends(exchange); end++)
		prepare(exchange, &end->endpoint);
	meet(exchange);
	if (before_posting)
		before_posting(exchange);
	for (int is_leaders_turn = 1; is_leaders_turn >= 0; is_leaders_turn--) {
		if (is_leaders_turn == leads(exchange)) {
			for (struct exchange_end *end = exchange->ends; end < beyond_ends(exchange);
			     end++)
				post_all(&end->endpoint);
			await(exchange, 1 + 2 * TRANSFERS);
		}
		meet(exchange);
	}
	await(exchange, 1);
	for (struct exchange_end *end = exchange->ends; end < beyond_ends(exchange); end++)
		verify(exchange, &end->endpoint);
	meet(exchange);
}

static void ping_pong(const struct exchange *exchange, struct endpoint *endpoint)
{
	uint64_t *ball = (uint64_t *)(endpoint->memory + place_of(WRITTEN, 0));
	uint64_t *strokes = (uint64_t *)(endpoint->memory + place_of(OUTBOX, 0));

	*ball = 0;
	meet(exchange);
	for (uint64_t stroke = 1; stroke <= 2 * STROKES; stroke++) {
		if (stroke % 2 == leads(exchange)) {
			strokes[stroke] = stroke;
			post(endpoint, IBV_WR_RDMA_WRITE,
			     place_of(OUTBOX, 0) + stroke * sizeof(stroke), place_of(WRITTEN, 0),
			     sizeof(stroke));
			continue;
		}
		while (__atomic_load_n(ball, __ATOMIC_ACQUIRE) != stroke)
			continue;
	}
}

void exchange_ping_pong(struct exchange *exchange)
{
	for (struct exchange_end *end = exchange->ends; end < beyond_ends(exchange); end++)
		ping_pong(exchange, &end->endpoint);
	await(exchange, STROKES);
	meet(exchange);
}

void exchange_unset_bytes(struct exchange *exchange)
{
	for (struct exchange_end *end = exchange->ends; end < beyond_ends(exchange); end++) {
		struct ibv_sge room =
			endpoint_sge(&end->endpoint, place_of(RECEIVED, 0), SEND_BYTES);

		endpoint_post_receive(&end->endpoint, 0, &room, 1);
		meet(exchange);
		post(&end->endpoint, IBV_WR_SEND, place_of(RECEIVED, 1), 0, SEND_BYTES);
	}
	await(exchange, 2);
	meet(exchange);
}
