#include "conformance/process/roles.h"

#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/verbs.h"

const struct qp_kind *kind;

static struct qp_kind soft_roce;

void fixture_start(int argc, char **argv)
{
	soft_roce = mana_rc;
	soft_roce.model = "rxe";
	if (argc > 1)
		kind = strcmp(argv[1], soft_roce.model) == 0 ? &soft_roce : qp_kind_find(argv[1]);
	if (!kind)
		errx(EXIT_FAILURE, "usage: %s KIND [PATTERN]", argv[0]);
	if (argc > 2)
		cmocka_set_test_filter(argv[2]);
}

bool is_soft_roce(void)
{
	return kind == &soft_roce;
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
	struct ibv_device **devices = ibv_get_device_list(&count);
	struct ibv_context *context;

	assert_int_not_equal(count, 0);
	context = ibv_open_device(devices[is_first ? 0 : count - 1]);
	assert_non_null(context);
	ibv_free_device_list(devices);
	return context;
}

struct endpoint *connect_on(struct ibv_context *context, struct pair *pair, size_t memory_bytes)
{
	struct endpoint *endpoint = suite_alloc(sizeof(*endpoint));

	endpoint_open_on(endpoint, context, kind, DEPTH, memory_bytes);
	endpoint_connect(endpoint, pair);
	return endpoint;
}

struct endpoint *connect_to_peer(struct pair *pair, size_t memory_bytes)
{
	return connect_on(open_adapter(pair->leads), pair, memory_bytes);
}

void post(struct endpoint *endpoint, enum ibv_wr_opcode opcode, struct ibv_sge sge, uint64_t offset)
{
	struct ibv_send_wr wr = {
		.opcode = opcode, .sg_list = &sge, .num_sge = 1, .wr.rdma.remote_addr = offset
	};

	endpoint_post(endpoint, &wr);
}

void post_receive(struct endpoint *endpoint, struct ibv_sge sge)
{
	endpoint_post_receive(endpoint, 0, &sge, 1);
}

enum ibv_wc_status next_status(struct endpoint *endpoint)
{
	return cq_next(endpoint->cq).status;
}

void transfer(struct endpoint *endpoint, enum ibv_wr_opcode opcode, uint32_t length)
{
	post(endpoint, opcode, endpoint_sge(endpoint, 0, length), 0);
	assert_int_equal(next_status(endpoint), IBV_WC_SUCCESS);
}

static void meet(const struct endpoint *endpoint)
{
	if (endpoint->pair)
		pair_sync(endpoint->pair);
}

void exchange(struct endpoint *endpoint)
{
	enum {
		PART = EXCHANGE_BYTES / 3,
		SOURCE = 0,
		WRITTEN = PART,
		FETCHED = 2 * PART,
		SEND_LENGTH = 1000,
	};
	static uint64_t round;
	uint64_t own = 2 * ++round + (endpoint->pair && endpoint->pair->leads);
	uint64_t peers = own;

	if (endpoint->pair)
		pair_swap(endpoint->pair, &own, &peers, sizeof(own));
	pattern_fill(endpoint->memory + SOURCE, PART, own);
	post_receive(endpoint, endpoint_sge(endpoint, FETCHED, SEND_LENGTH));
	meet(endpoint);
	post(endpoint, IBV_WR_SEND, endpoint_sge(endpoint, SOURCE, SEND_LENGTH), 0);
	post(endpoint, IBV_WR_RDMA_WRITE, endpoint_sge(endpoint, SOURCE, PART), WRITTEN);
	for (int i = 0; i < 3; i++)
		assert_int_equal(next_status(endpoint), IBV_WC_SUCCESS);
	assert_pattern(endpoint->memory + FETCHED, SEND_LENGTH, peers);
	post(endpoint, IBV_WR_RDMA_READ, endpoint_sge(endpoint, FETCHED, PART), SOURCE);
	assert_int_equal(next_status(endpoint), IBV_WC_SUCCESS);
	assert_pattern(endpoint->memory + FETCHED, PART, peers);
	meet(endpoint);
	assert_pattern(endpoint->memory + WRITTEN, PART, peers);
	meet(endpoint);
}
