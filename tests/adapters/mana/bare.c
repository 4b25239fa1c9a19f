#include "adapters/mana/bare.h"

#include <dlfcn.h>
#include <unistd.h>

#include "support/qp_mask.h"
#include "support/raw_uverbs.h"

static void *zeroed_pages(size_t count)
{
	uintptr_t start = (uintptr_t)suite_alloc((count + 1) * MANA_PAGE_SIZE);

	return pointer_from(align_up(start, MANA_PAGE_SIZE));
}

static void withdraw_promises(const struct ibv_context *context)
{
	bool (*promise)(int command_fd, unsigned reports);

	*(void **)&promise = dlsym(RTLD_DEFAULT, "verbsim_context_reports");
	assert_true(promise(context->cmd_fd, 0));
}

static void create_cq(struct bare *bare)
{
	struct ib_uverbs_create_cq request = { .cqe = BARE_CQ_DEPTH, .comp_channel = -1 };
	struct ib_uverbs_create_cq_resp reply = { 0 };
	struct mana_cq_request buffer = { .buffer = (uintptr_t)bare->cqes,
					  .comp_mask = MANA_CQ_RNIC };
	struct mana_cq_reply id;

	assert_int_equal(
		raw_execute(
			bare->end->context->cmd_fd, IB_USER_VERBS_CMD_CREATE_CQ,
			(struct driver_data){ &request, sizeof(request), &reply, sizeof(reply) },
			(struct driver_data){ &buffer, sizeof(buffer), &id, sizeof(id) }),
		0);
	bare->cq_handle = reply.cq_handle;
}

static struct end *end_like_bare(enum ibv_qp_type type)
{
	struct end *end = END(.type = type);

	end->attr.path_mtu = IBV_MTU_1024;
	end->attr.sq_psn = end->attr.rq_psn = BARE_PSN;
	end->attr.max_rd_atomic = end->attr.max_dest_rd_atomic = 4;
	end->attr.min_rnr_timer = 12;
	end->attr.timeout = 14;
	return end;
}

struct bare *bare_prepare(struct mana_rc_qp_request *request)
{
	struct bare *bare = suite_alloc(sizeof(*bare));

	/* Before the context, so that they outlast it. */
	bare->cqes = zeroed_pages(1);
	for (unsigned queue = 0; queue < MANA_RC_QUEUES; queue++) {
		bare->rings[queue] = zeroed_pages(2);
		request->buffers[queue] = (uintptr_t)bare->rings[queue];
		request->sizes[queue] = MANA_PAGE_SIZE;
	}
	request->sizes[MANA_REQUESTER_SQ] += sizeof(struct mana_rollback);
	bare->rollback = (struct mana_rollback *)(bare->rings[MANA_REQUESTER_SQ] + MANA_PAGE_SIZE);
	*bare->rollback = (struct mana_rollback){ MANA_ROLLBACK_SIGNATURE,
						  sizeof(struct mana_rollback), 0, 0 };
	bare->type = IBV_QPT_RC;
	bare->end = end_like_bare(bare->type);
	withdraw_promises(bare->end->context);
	create_cq(bare);
	return bare;
}

static int create_qp(struct bare *bare, struct driver_data driver)
{
	struct ib_uverbs_create_qp core = {
		.pd_handle = bare->end->pd->handle,
		.send_cq_handle = bare->cq_handle,
		.recv_cq_handle = bare->cq_handle,
		.max_send_wr = 1, /* so that the device has less room than the ring */
		.qp_type = bare->type,
	};
	struct ib_uverbs_create_qp_resp reply = { 0 };
	int err = raw_execute(bare->end->context->cmd_fd, IB_USER_VERBS_CMD_CREATE_QP,
			      (struct driver_data){ &core, sizeof(core), &reply, sizeof(reply) },
			      driver);

	bare->handle = reply.qp_handle;
	bare->end->own.qpn = reply.qpn;
	return err;
}

int bare_create_qp(struct bare *bare, const struct mana_rc_qp_request *request, size_t size)
{
	return create_qp(bare, (struct driver_data){ request, size, bare->ids, sizeof(bare->ids) });
}

/* The memory-management queue stands in the place of the responder's send queue. */
static const enum mana_queue places_of_uc_queues[MANA_UC_QUEUES] = { MANA_REQUESTER_SQ,
								     MANA_RESPONDER_RQ,
								     MANA_RESPONDER_SQ };

struct bare *bare_prepare_uc(struct mana_uc_qp_request *request)
{
	struct mana_rc_qp_request rc;
	struct bare *bare = bare_prepare(&rc);

	bare->type = IBV_QPT_UC;
	*request = (struct mana_uc_qp_request){ 0 };
	for (unsigned queue = 0; queue < MANA_UC_QUEUES; queue++) {
		request->buffers[queue] = rc.buffers[places_of_uc_queues[queue]];
		request->sizes[queue] = MANA_PAGE_SIZE;
	}
	return bare;
}

int bare_create_uc_qp(struct bare *bare, const struct mana_uc_qp_request *request, size_t size)
{
	struct mana_uc_qp_reply reply = { 0 };
	int err = create_qp(bare, (struct driver_data){ request, size, &reply, sizeof(reply) });

	for (unsigned queue = 0; queue < MANA_UC_QUEUES; queue++)
		bare->ids[places_of_uc_queues[queue]] = reply.ids[queue];
	return err;
}

void bare_enter(const struct bare *bare, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = bare->end->attr;
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_modify_qp request;
	} command = {
		{ .command = IB_USER_VERBS_CMD_MODIFY_QP, .in_words = sizeof(command) / 4 },
		{ .qp_handle = bare->handle,
		  .attr_mask = (uint32_t)qp_required_mask(bare->type, state),
		  .qp_state = state,
		  .qp_access_flags = attr.qp_access_flags,
		  .port_num = 1,
		  .dest = { .is_global = 1, .port_num = 1 },
		  .path_mtu = attr.path_mtu,
		  .dest_qp_num = attr.dest_qp_num,
		  .rq_psn = attr.rq_psn,
		  .sq_psn = attr.sq_psn,
		  .max_rd_atomic = attr.max_rd_atomic,
		  .min_rnr_timer = attr.min_rnr_timer,
		  .timeout = attr.timeout,
		  .retry_cnt = attr.retry_cnt,
		  .rnr_retry = attr.rnr_retry },
	};

	memcpy(command.request.dest.dgid, &attr.ah_attr.grh.dgid, sizeof(attr.ah_attr.grh.dgid));
	assert_int_equal(write(bare->end->context->cmd_fd, &command, sizeof(command)),
			 sizeof(command));
}

void bare_connect(struct bare *bare)
{
	memset(bare->produced, 0, sizeof(bare->produced));
	bare->rollback->left = 0;
	bare->rollback->right = 0;
	bare->next_psn = BARE_PSN;
	bare->peer = end_like_bare(bare->type);
	end_aim(bare->end, bare->peer->own);
	end_connect(bare->peer, bare->end->own);
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		bare_enter(bare, state);
}

struct bare *bare_open(void)
{
	struct mana_rc_qp_request request;
	struct bare *bare = bare_prepare(&request);

	assert_int_equal(bare_create_qp(bare, &request, sizeof(request)), 0);
	bare_connect(bare);
	return bare;
}

struct bare *bare_open_uc(void)
{
	struct mana_uc_qp_request request;
	struct bare *bare = bare_prepare_uc(&request);

	assert_int_equal(bare_create_uc_qp(bare, &request, sizeof(request)), 0);
	bare_connect(bare);
	return bare;
}

struct bare_send bare_send_wqe(struct bare *bare, enum mana_wqe_type type, uint32_t length)
{
	const struct address *target = &bare->peer->own;
	struct bare_send wqe = {
		.head = {
			.header = { 1, field_prep(MANA_WQE_SGES, 2) | field_prep(MANA_WQE_OOB_SIZE, MANA_OOB_SEND) | field_prep(MANA_WQE_MTU, BARE_MTU) },
			.request = type | MANA_SEND_SIGNALED | field_prep(MANA_SEND_PSN, bare->next_psn),
			.rdma = { (uint32_t)(target->memory >> 32), (uint32_t)target->memory, target->rkey, length },
		},
		.sges[0] = bare_receive_wqe(bare, 0, length).sge,
	};

	if (type == MANA_WQE_READ)
		wqe.sges[0] = (struct mana_sge){ .address = MANA_DUMMY_ADDRESS };
	bare->next_psn += MAX_OF((length + BARE_MTU - 1) / BARE_MTU, 1);
	return wqe;
}

struct bare_receive bare_receive_wqe(const struct bare *bare, uint32_t offset, uint32_t length)
{
	return (struct bare_receive){
		.head.header.control = 1 | field_prep(MANA_WQE_OOB_SIZE, MANA_OOB_RECV),
		.sge = { (uintptr_t)bare->end->memory + offset, bare->end->mr->lkey, length },
	};
}

/* Returns where the unit went. */
static void *produce(struct bare *bare, enum mana_queue queue, const void *unit)
{
	size_t place = bare->produced[queue]++ % BARE_RING_UNITS;

	return memcpy(bare->rings[queue] + place * MANA_UNIT, unit, MANA_UNIT);
}

void bare_post_send(struct bare *bare, struct bare_send wqe)
{
	uint32_t start = bare->produced[MANA_REQUESTER_SQ];

	produce(bare, MANA_REQUESTER_SQ, &wqe.head);
	produce(bare, MANA_REQUESTER_SQ, wqe.sges);
	if (bare->type == IBV_QPT_RC)
		bare->rollback->right = start;
}

struct bare_receive *bare_post_receive(struct bare *bare, enum mana_queue queue,
				       struct bare_receive wqe)
{
	return produce(bare, queue, &wqe);
}

void bare_retire(const struct bare *bare)
{
	bare->rollback->left = bare->produced[MANA_REQUESTER_SQ];
}

static bool has_cqe(const struct bare *bare)
{
	uint32_t owner = __atomic_load_n(&bare->cqes[bare->consumed % BARE_CQ_DEPTH].owner,
					 __ATOMIC_ACQUIRE);

	return field_get(MANA_CQE_LAP, owner) ==
	       (bare->consumed / BARE_CQ_DEPTH + 1) % MANA_CQ_LAPS;
}

struct mana_cqe bare_next(struct bare *bare, enum mana_cqe_type type, enum mana_queue queue)
{
	struct mana_cqe cqe;

	wait_until(has_cqe(bare));
	cqe = bare->cqes[bare->consumed++ % BARE_CQ_DEPTH];
	assert_int_equal(field_get(MANA_CQE_TYPE, cqe.kind), type);
	assert_int_equal(cqe.owner & ~MANA_CQE_LAP,
			 bare->ids[queue] | (queue == MANA_REQUESTER_SQ ? MANA_CQE_IS_SQ : 0));
	return cqe;
}

void assert_bare_fails(struct bare *bare, enum mana_queue queue, uint32_t vendor_error)
{
	struct mana_cqe cqe = bare_next(bare, MANA_CQE_ERROR, queue);

	assert_int_equal(field_get(MANA_CQE_VENDOR_ERROR, cqe.kind), vendor_error);
}

void assert_bare_stays_quiet(const struct bare *bare)
{
	uint64_t deadline_ns = deadline_in_ms(QUIET_MS);

	do
		assert_false(has_cqe(bare));
	while (yield_before(deadline_ns));
}
