/*
 * Usage: own_queues KIND forked|alone MILLISECONDS
 *
 * Threads with a QP and a CQ each exchange every sort of request, and check every byte and
 * completion, while the engine starts, pauses and ends their shards. Each QP is connected to that
 * of a thread in a forked process, or else to itself. Each thread ends with a request that fails.
 * Each process prints how many requests succeeded.
 */
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>

#include "pair/must.h"
#include "stress/traffic/round.h"
#include "util/bits.h"
#include "util/clock.h"

enum {
	THREADS = 3,
	MEMORY_BYTES = 16 << 20,
	REQUESTS_PER_ROUND = 24,
	SHORT_BITS = 7,
	LONG_BITS = 17,
	ROUNDS_PER_LONG_ROUND = 16,
	POLLS_PER_MEETING = 32, /* enough to start the shards even under ThreadSanitizer */
};

/* Shared by both processes. The leader of each pair of threads decides when they stop. */
struct meeting_place {
	_Atomic unsigned arrivals[2];
	_Atomic unsigned last_round;
};

static struct worker {
	struct endpoint endpoint;
	struct arena arena;
	struct random random;
	struct plan plans[2];
	struct meeting_place *place;
	struct ibv_mr *bindable_mr;
	struct ibv_mw *window; /* NULL on an adapter that cannot bind one */
	pthread_t thread;
	uint64_t requests;
} workers[THREADS];

static struct pair pair = { .leads = true };
static bool is_alone;
static uint64_t end_ns;

/* A poll for no completions only runs the devices. The yield lets threads share a core. */
static void stay_busy(struct endpoint *endpoint)
{
	struct ibv_wc none;

	endpoint_poll(endpoint, &none, 0);
	sched_yield();
}

static void pass_through_engine_lock(const struct endpoint *endpoint)
{
	struct ibv_device_attr unused;

	must_succeed(ibv_query_device(endpoint->context, &unused), "ibv_query_device");
}

/*
 * ThreadSanitizer sees an order through the engine's lock, but none through the peer. So the thread
 * takes that lock before a round's first meeting lets the peer start, and after its second.
 */
static void meet(struct endpoint *endpoint)
{
	struct meeting_place *place = container_of(endpoint, struct worker, endpoint)->place;
	unsigned count = place->arrivals[pair.leads] + 1;

	if (count % 2)
		pass_through_engine_lock(endpoint);
	place->arrivals[pair.leads] = count;
	for (unsigned i = 0; i < POLLS_PER_MEETING; i++)
		stay_busy(endpoint);
	while (!is_alone && place->arrivals[!pair.leads] < count && !pair_is_broken(&pair))
		stay_busy(endpoint);
	if (count % 2 == 0)
		pass_through_engine_lock(endpoint);
}

static void run_round(struct worker *worker, unsigned number)
{
	static const struct round_ops ops = { meet, endpoint_post, endpoint_post_receive,
					      endpoint_wait };
	const struct round round = {
		.ops = &ops,
		.number = number,
		.endpoint = &worker->endpoint,
		.arena = &worker->arena,
		.outgoing = &worker->plans[pair.leads],
		.incoming = &worker->plans[is_alone || !pair.leads],
		.timing = RECEIVES_FIRST,
	};

	for (struct plan *plan = worker->plans; plan < worker->plans + 2; plan++) {
		plan_begin(plan, &worker->endpoint, &worker->random);
		while (plan->request_count < REQUESTS_PER_ROUND)
			plan_add_random(plan,
					number % ROUNDS_PER_LONG_ROUND ? SHORT_BITS : LONG_BITS);
		plan_end(plan);
	}
	round_run(&round);
	worker->requests += REQUESTS_PER_ROUND;
}

/* Windows are shared by all shards, so these take the engine's lock from inside one. */
static void bind_and_invalidate(struct worker *worker)
{
	uint32_t key = ibv_inc_rkey(worker->window->rkey);
	struct ibv_send_wr invalidate = { .opcode = IBV_WR_LOCAL_INV,
					  .send_flags = IBV_SEND_SIGNALED,
					  .invalidate_rkey = key };
	struct ibv_send_wr bind = {
		.next = &invalidate,
		.opcode = IBV_WR_BIND_MW,
		.bind_mw = { worker->window,
			     key,
			     { worker->bindable_mr, (uintptr_t)worker->bindable_mr->addr, 1,
			       IBV_ACCESS_REMOTE_READ } },
	};
	struct ibv_send_wr *refused;
	struct ibv_wc wc;

	must_succeed(ibv_post_send(worker->endpoint.qp, &bind, &refused), "ibv_post_send");
	endpoint_wait(&worker->endpoint, &wc, 1);
	if (wc.opcode != IBV_WC_LOCAL_INV)
		errx(EXIT_FAILURE, "an invalidation completed with opcode %d", wc.opcode);
	worker->window->rkey = key;
}

/* On RC, this also raises an event at the responder. */
static void read_with_bad_key(struct endpoint *endpoint)
{
	struct ibv_sge sge = endpoint_sge(endpoint, 0, 1);
	struct ibv_send_wr read = { .opcode = IBV_WR_RDMA_READ, .sg_list = &sge, .num_sge = 1 };
	struct ibv_wc wc;

	endpoint->peer.rkey ^= 1;
	endpoint_post(endpoint, &read);
	while (!ibv_poll_cq(endpoint->cq, 1, &wc))
		sched_yield();
	if (wc.status == IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "a read with a bad key has succeeded");
}

static void *work(void *argument)
{
	struct worker *worker = argument;

	for (unsigned number = 1; !worker->place->last_round || number <= worker->place->last_round;
	     number++) {
		if (worker->window && number % 2)
			bind_and_invalidate(worker);
		if (pair.leads && clock_now_ns() > end_ns)
			worker->place->last_round = number;
		run_round(worker, number);
	}
	if (pair.leads)
		read_with_bad_key(&worker->endpoint);
	meet(&worker->endpoint);
	return NULL;
}

static void set_up(struct worker *worker, struct ibv_context *context, const struct qp_kind *kind)
{
	struct endpoint *endpoint = &worker->endpoint;

	worker->random = (struct random){ (uint64_t)(worker - workers) };
	endpoint_open_on(endpoint, context, kind, PLAN_REQUEST_LIMIT, MEMORY_BYTES);
	endpoint_connect(endpoint, is_alone ? NULL : &pair);
	endpoint->pair = &pair;
	arena_init(&worker->arena, endpoint);
	if (strcmp(kind->model, "roce") != 0)
		return;
	worker->bindable_mr = must_exist(
		ibv_reg_mr(endpoint->pd, endpoint->memory, 1, IBV_ACCESS_MW_BIND), "ibv_reg_mr");
	worker->window = must_exist(ibv_alloc_mw(endpoint->pd, IBV_MW_TYPE_2), "ibv_alloc_mw");
}

int main(int argc, char **argv)
{
	struct meeting_place *places = mmap(NULL, THREADS * sizeof(*places), PROT_READ | PROT_WRITE,
					    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	uint64_t requests = 0;

	if (argc != 4 || places == MAP_FAILED)
		errx(EXIT_FAILURE, "usage: own_queues KIND forked|alone MILLISECONDS");
	const struct qp_kind *kind = qp_kind_find(argv[1]);
	is_alone = strcmp(argv[2], "alone") == 0;
	if (is_alone)
		pair_init(&pair, true, -1, -1);
	else
		pair_fork(&pair);
	struct ibv_context *context = endpoint_open_device(kind);

	for (unsigned i = 0; i < THREADS; i++) {
		workers[i].place = &places[i];
		set_up(&workers[i], context, kind);
	}
	end_ns = clock_now_ns() + strtoull(argv[3], NULL, 10) * NS_PER_MS;
	for (struct worker *worker = workers; worker < workers + THREADS; worker++)
		must_succeed(pthread_create(&worker->thread, NULL, work, worker), "pthread_create");
	for (struct worker *worker = workers; worker < workers + THREADS; worker++) {
		must_succeed(pthread_join(worker->thread, NULL), "pthread_join");
		requests += worker->requests;
	}
	printf("%" PRIu64 " requests\n", requests);
	if (is_alone)
		return EXIT_SUCCESS;
	pair_sync(&pair);
	return pair_finish(&pair);
}
