#include "conformance/process/roles.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	FIRST_PSN = 0xffff00 /* so that it soon wraps */
};

/* A process belongs to one pair at most. */
static const struct pair *processes;

bool is_soft_roce(void)
{
	return adapter_is("rxe");
}

bool is_over_udp(void)
{
	const char *run = getenv("VERBSIM_RUN");

	return run && strstr(run, "+link=udp");
}

void stop_process(pid_t child)
{
	assert_int_equal(kill(child, SIGSTOP), 0);
	assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
}

static void play_roles(void *argument)
{
	role_fn **roles = argument;
	struct pair pair;

	pair_fork(&pair);
	roles[!pair.leads](&pair);
	_exit(pair_finish(&pair));
}

void run_pair(role_fn *leader, role_fn *follower)
{
	role_fn *roles[] = { leader, follower };

	assert_int_equal(child_wait(child_fork(play_roles, roles)), 0);
}

void run_alone(void (*body)(void *unused))
{
	assert_int_equal(child_wait(child_fork(body, NULL)), 0);
}

struct ibv_context *open_adapter(bool is_first)
{
	int count = 0;

	ibv_free_device_list(ibv_get_device_list(&count));
	return adapter_open(is_first ? 0 : count - 1);
}

const struct pair *processes_of(const struct end *end)
{
	bool is_own_peer = end->peer.qpn == end->own.qpn &&
			   memcmp(&end->peer.gid, &end->own.gid, sizeof(end->own.gid)) == 0;

	return is_own_peer ? NULL : processes;
}

static void synchronize(const struct end *end)
{
	if (processes_of(end))
		pair_sync(processes);
}

struct end *connect_end(struct end *end, struct pair *pair)
{
	struct address peer = end->own;

	if (pair) {
		processes = pair;
		pair_swap(pair, &end->own, &peer, sizeof(peer));
	}
	end->attr.sq_psn = end->attr.rq_psn = FIRST_PSN;
	end_connect(end, peer);
	synchronize(end);
	return end;
}

struct end *connect_on(struct ibv_context *context, struct pair *pair, size_t memory_bytes)
{
	const struct end lender = { .context = context };

	return connect_end(END(.beside = &lender, .has_one_cq = true, .memory_size = memory_bytes),
			   pair);
}

struct end *connect_to_peer(struct pair *pair, size_t memory_bytes)
{
	return connect_on(open_adapter(pair->leads), pair, memory_bytes);
}

void destroy_objects(const struct end *end)
{
	assert_int_equal(ibv_destroy_qp(end->qp), 0);
	if (end->ah)
		assert_int_equal(ibv_destroy_ah(end->ah), 0);
	assert_int_equal(ibv_dereg_mr(end->mr), 0);
	assert_int_equal(ibv_destroy_cq(end->send_cq), 0);
	assert_int_equal(ibv_dealloc_pd(end->pd), 0);
}

void close_end(const struct end *end)
{
	synchronize(end);
	destroy_objects(end);
	assert_int_equal(ibv_close_device(end->context), 0);
}

enum ibv_wc_status next_status(struct end *end)
{
	return cq_next(end->send_cq).status;
}

void transfer(struct end *end, enum ibv_wr_opcode opcode, uint32_t length)
{
	POST(end, opcode, .length = length);
	assert_int_equal(next_status(end), IBV_WC_SUCCESS);
}

void exchange(struct end *end)
{
	enum {
		PART = EXCHANGE_BYTES / 3,
		SOURCE = 0,
		WRITTEN = PART,
		FETCHED = 2 * PART,
		SEND_LENGTH = 1000,
	};
	static uint64_t round;
	const struct pair *pair = processes_of(end);
	uint64_t own = 2 * ++round + (pair && pair->leads);
	uint64_t peers = own;

	if (pair)
		pair_swap(pair, &own, &peers, sizeof(own));
	pattern_fill(end->memory + SOURCE, PART, own);
	RECEIVE(end, .offset = FETCHED, .length = SEND_LENGTH);
	synchronize(end);
	POST(end, IBV_WR_SEND, .offset = SOURCE, .length = SEND_LENGTH);
	POST(end, IBV_WR_RDMA_WRITE, .offset = SOURCE, .length = PART, .remote_offset = WRITTEN);
	for (int i = 0; i < 3; i++)
		assert_int_equal(next_status(end), IBV_WC_SUCCESS);
	assert_pattern(end->memory + FETCHED, SEND_LENGTH, peers);
	POST(end, IBV_WR_RDMA_READ, .offset = FETCHED, .length = PART, .remote_offset = SOURCE);
	assert_int_equal(next_status(end), IBV_WC_SUCCESS);
	assert_pattern(end->memory + FETCHED, PART, peers);
	synchronize(end);
	assert_pattern(end->memory + WRITTEN, PART, peers);
	synchronize(end);
}
