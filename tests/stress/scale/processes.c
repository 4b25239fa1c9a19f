/*
 * Many processes on one adapter. The first is a hub, with a QP for each of the others. It writes to
 * each while that sleeps, and reads it back. They meet in shared memory, which costs no
 * descriptors.
 */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "figures.h"
#include "pair/must.h"
#include "pair/pattern.h"
#include "support/end.h"
#include "support/traits.h"
#include "workload.h"

enum {
	QUEUE_DEPTH = 4,
	MESSAGE_BYTES = 4000,
};

struct meeting {
	pthread_barrier_t barrier;
	struct {
		struct endpoint_address hub;
		struct endpoint_address spoke;
	} ends[];
};

static struct meeting *meeting_open(uint32_t processes)
{
	struct meeting *meeting =
		mmap(NULL, sizeof(*meeting) + processes * sizeof(meeting->ends[0]),
		     PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrierattr_t attr;

	if (meeting == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	pthread_barrierattr_init(&attr);
	pthread_barrierattr_setpshared(&attr, PTHREAD_PROCESS_SHARED);
	must_succeed(pthread_barrier_init(&meeting->barrier, &attr, processes), "a barrier");
	return meeting;
}

static void meet(struct meeting *meeting)
{
	pthread_barrier_wait(&meeting->barrier);
}

static void be_spoke(const struct qp_kind *kind, struct meeting *meeting, uint32_t index)
{
	struct endpoint spoke;

	endpoint_open(&spoke, kind, QUEUE_DEPTH, MESSAGE_BYTES);
	meeting->ends[index].spoke = endpoint_address_of(&spoke);
	meet(meeting);
	spoke.peer = meeting->ends[index].hub;
	kind->connect(&spoke);
	meet(meeting);
	meet(meeting);
	workload_expect_pattern(spoke.memory, MESSAGE_BYTES, index);
	endpoint_close(&spoke);
}

static void fork_spokes(const struct workload *workload, struct meeting *meeting)
{
	for (uint32_t index = 1; index < workload->count; index++) {
		pid_t pid = fork();

		if (pid < 0)
			err(EXIT_FAILURE, "fork");
		if (pid)
			continue;
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		be_spoke(workload->kind, meeting, index);
		exit(EXIT_SUCCESS);
	}
}

static void await_spokes(const struct workload *workload)
{
	for (uint32_t index = 1; index < workload->count; index++) {
		int status;

		if (wait(&status) < 0 || status)
			errx(EXIT_FAILURE, "a process has failed");
	}
}

static void move_one(struct endpoint *hub, enum ibv_wr_opcode opcode)
{
	struct ibv_wc wc;

	workload_post(hub, opcode, 0, endpoint_sge(hub, 0, MESSAGE_BYTES), 0);
	endpoint_wait(hub, &wc, 1);
}

static void write_and_read_back(struct endpoint *hub, uint64_t seed)
{
	pattern_fill(hub->memory, MESSAGE_BYTES, seed);
	move_one(hub, IBV_WR_RDMA_WRITE);
	memset(hub->memory, 0, MESSAGE_BYTES);
	move_one(hub, IBV_WR_RDMA_READ);
	workload_expect_pattern(hub->memory, MESSAGE_BYTES, seed);
}

/* `latecomer`, if there is one, has its first try while every process is there. */
static void be_hub(const struct workload *workload, const struct pair *latecomer)
{
	struct endpoint *hubs = must_exist(calloc(workload->count, sizeof(*hubs)), "calloc");
	struct meeting *meeting = meeting_open(workload->count);

	fork_spokes(workload, meeting);
	endpoint_open(hubs, workload->kind, QUEUE_DEPTH, MESSAGE_BYTES);
	for (uint32_t i = 1; i < workload->count; i++) {
		hubs[i] = hubs[0];
		workload->kind->create(&hubs[i]);
		meeting->ends[i].hub = endpoint_address_of(&hubs[i]);
	}
	meet(meeting);
	for (uint32_t i = 1; i < workload->count; i++) {
		hubs[i].peer = meeting->ends[i].spoke;
		workload->kind->connect(&hubs[i]);
	}
	meet(meeting);
	figures_end_step("create");

	for (uint32_t i = 1; i < workload->count; i++)
		write_and_read_back(&hubs[i], i);
	figures_end_step("traffic");
	figures_time_empty_poll(hubs);

	if (latecomer) {
		pair_sync(latecomer);
		pair_sync(latecomer);
	}
	meet(meeting);
	await_spokes(workload);
	if (ibv_close_device(hubs->context))
		err(EXIT_FAILURE, "ibv_close_device");
	free(hubs);
	figures_end_step("destroy");
}

void load_processes(const struct workload *workload)
{
	be_hub(workload, NULL);
}

static void expect_no_slot(const struct qp_kind *kind, struct ibv_context *context)
{
	struct ibv_pd *pd = must_exist(ibv_alloc_pd(context), "ibv_alloc_pd");
	struct ibv_cq *cq =
		must_exist(ibv_create_cq(context, 2 * QUEUE_DEPTH, NULL, NULL, 0), "a CQ");
	struct ibv_qp_init_attr attr = { .qp_type = reliable_qp_type(traits_of(kind->model)),
					 .send_cq = cq,
					 .recv_cq = cq,
					 .cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0 } };

	if (qp_create(pd, &attr))
		errx(EXIT_FAILURE, "one process too many has got a QP");
	if (errno != ENOMEM)
		err(EXIT_FAILURE, "one process too many should have got ENOMEM");
}

/* The same context that was refused must work once a slot is free. */
static void be_latecomer(const struct qp_kind *kind, const struct pair *hub)
{
	struct ibv_device **devices = must_exist(ibv_get_device_list(NULL), "the device list");
	struct ibv_context *context = must_exist(ibv_open_device(devices[0]), "ibv_open_device");
	struct endpoint own;

	ibv_free_device_list(devices);
	pair_sync(hub);
	expect_no_slot(kind, context);
	pair_sync(hub);
	pair_sync(hub);
	endpoint_open_on(&own, context, kind, QUEUE_DEPTH, MESSAGE_BYTES);
	endpoint_connect(&own, NULL);
	move_one(&own, IBV_WR_RDMA_WRITE);
}

void load_all_slots(const struct workload *workload)
{
	struct pair pair;

	pair_fork(&pair);
	if (!pair.leads) {
		be_latecomer(workload->kind, &pair);
		exit(EXIT_SUCCESS);
	}
	be_hub(workload, &pair);
	pair_sync(&pair);
	if (pair_finish(&pair))
		errx(EXIT_FAILURE, "the process that came last has failed");
}
