/*
 * Usage: idle_queues MORE_QPS
 *
 * Leaves QPs in known states, for `verbsim stats` to find. After each step it prints a line, and
 * sleeps until it has read one.
 *
 *   stuck     One QP, its own peer, has 3 sends that wait for receives. Another has 5 receives, and
 *             MORE_QPS are in RESET.
 *   freed     The sends are complete, the second QP is in error, and the rest are destroyed.
 */
#include <infiniband/efadv.h>
#include <stdbool.h>
#include <stdio.h>

#include "pair/must.h"

enum {
	PORT = 1,
	DEPTH = 16,
	SENDS = 3,
	RECEIVES = 5,
	MESSAGE_SIZE = 100,
	RETRIES = 7,    /* for RNR, without end */
	RNR_TIMER = 20, /* 10 ms */
};

struct scene {
	bool is_efa;
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct ibv_ah_attr self;
};

static struct scene open_scene(void)
{
	static char memory[MESSAGE_SIZE];
	struct ibv_device **devices = must_exist(ibv_get_device_list(NULL), "ibv_get_device_list");
	struct scene scene = { .context =
				       must_exist(ibv_open_device(devices[0]), "ibv_open_device") };
	struct ibv_port_attr port;

	scene.is_efa = strncmp(ibv_get_device_name(devices[0]), "efa", 3) == 0;
	ibv_free_device_list(devices);
	scene.pd = must_exist(ibv_alloc_pd(scene.context), "ibv_alloc_pd");
	scene.cq =
		must_exist(ibv_create_cq(scene.context, 4 * DEPTH, NULL, NULL, 0), "ibv_create_cq");
	scene.mr = must_exist(ibv_reg_mr(scene.pd, memory, sizeof(memory), IBV_ACCESS_LOCAL_WRITE),
			      "ibv_reg_mr");
	must_succeed(ibv_query_port(scene.context, PORT, &port), "ibv_query_port");
	scene.self = (struct ibv_ah_attr){
		.is_global = !port.lid, .grh.hop_limit = 1, .dlid = port.lid, .port_num = PORT
	};
	must_succeed(ibv_query_gid(scene.context, PORT, 0, &scene.self.grh.dgid), "ibv_query_gid");
	return scene;
}

static struct ibv_qp *create_qp(const struct scene *scene)
{
	struct ibv_qp_init_attr attr = {
		.qp_type = scene->is_efa ? IBV_QPT_DRIVER : IBV_QPT_RC,
		.send_cq = scene->cq,
		.recv_cq = scene->cq,
		.cap = { .max_send_wr = DEPTH,
			 .max_recv_wr = DEPTH,
			 .max_send_sge = 1,
			 .max_recv_sge = 2 },
		.sq_sig_all = 1,
	};

	return must_exist(
		scene->is_efa ? efadv_create_driver_qp(scene->pd, &attr, EFADV_QP_DRIVER_TYPE_SRD)
			      : ibv_create_qp(scene->pd, &attr),
		"creating a QP");
}

static void enter(const struct scene *scene, struct ibv_qp *qp, enum ibv_qp_state state)
{
	static const int srd_masks[IBV_QPS_ERR + 1] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY,
	};
	static const int rc_masks[IBV_QPS_ERR + 1] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_RNR_RETRY | IBV_QP_RETRY_CNT |
				IBV_QP_TIMEOUT | IBV_QP_MAX_QP_RD_ATOMIC,
	};
	struct ibv_qp_attr attr = {
		.qp_state = state,
		.port_num = PORT,
		.ah_attr = scene->self,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.min_rnr_timer = RNR_TIMER,
		.retry_cnt = RETRIES,
		.rnr_retry = RETRIES,
	};

	must_succeed(ibv_modify_qp(qp, &attr,
				   IBV_QP_STATE | (scene->is_efa ? srd_masks : rc_masks)[state]),
		     "ibv_modify_qp");
}

/* Each has two SGEs, and must still count as one. */
static void post_receives(const struct scene *scene, struct ibv_qp *qp, unsigned count)
{
	const struct ibv_sge whole = { (uintptr_t)scene->mr->addr, MESSAGE_SIZE, scene->mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = (struct ibv_sge[]){ whole, whole }, .num_sge = 2 };
	struct ibv_recv_wr *refused;

	while (count--)
		must_succeed(ibv_post_recv(qp, &wr, &refused), "ibv_post_recv");
}

static void post_sends(struct scene *scene, struct ibv_qp *qp)
{
	struct ibv_sge sge = { (uintptr_t)scene->mr->addr, MESSAGE_SIZE, scene->mr->lkey };
	struct ibv_send_wr wr = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND };
	struct ibv_send_wr *refused;

	if (scene->is_efa) {
		wr.wr.ud.ah = must_exist(ibv_create_ah(scene->pd, &scene->self), "ibv_create_ah");
		wr.wr.ud.remote_qpn = qp->qp_num;
	}
	for (unsigned i = 0; i < SENDS; i++)
		must_succeed(ibv_post_send(qp, &wr, &refused), "ibv_post_send");
}

static void await_completions(const struct scene *scene, int count)
{
	struct ibv_wc completion;

	while (count) {
		int polled = ibv_poll_cq(scene->cq, 1, &completion);

		if (polled < 0 || (polled && completion.status != IBV_WC_SUCCESS))
			errx(EXIT_FAILURE, "a request has failed");
		count -= polled;
	}
}

static void pause_after(const char *step)
{
	puts(step);
	fflush(stdout);
	if (getchar() == EOF)
		exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
	size_t more_count = argc > 1 ? strtoul(argv[1], NULL, 0) : 0;
	struct ibv_qp **more =
		must_exist(calloc(more_count + 1, sizeof(struct ibv_qp *)), "calloc");
	struct scene scene = open_scene();
	struct ibv_qp *sender = create_qp(&scene);
	struct ibv_qp *receiver = create_qp(&scene);

	for (size_t i = 0; i < more_count; i++)
		more[i] = create_qp(&scene);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		enter(&scene, sender, state);
	enter(&scene, receiver, IBV_QPS_INIT);
	post_sends(&scene, sender);
	post_receives(&scene, receiver, RECEIVES);
	pause_after("stuck");

	post_receives(&scene, sender, SENDS);
	await_completions(&scene, 2 * SENDS);
	enter(&scene, receiver, IBV_QPS_ERR);
	for (size_t i = 0; i < more_count; i++)
		must_succeed(ibv_destroy_qp(more[i]), "ibv_destroy_qp");
	free(more);
	pause_after("freed");
	return EXIT_SUCCESS;
}
