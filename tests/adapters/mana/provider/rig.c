#include "adapters/mana/provider/rig.h"

#include <endian.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>

static struct played_cq *create_cq(struct ibv_context *context, uint32_t id)
{
	struct played_cq *played = suite_alloc(sizeof(*played));

	stand_in.cq_id = id;
	played->cq = ibv_create_cq(context, 64, NULL, NULL, 0);
	assert_non_null(played->cq);
	played->entries = pointer_from(stand_in.cq.buffer);
	played->depth = stand_in.cq_depth;
	return played;
}

static struct ibv_qp *create_qp(struct rig *rig, uint32_t qpn, const struct rig_options *options)
{
	uint32_t send_id = qpn + SEND_ID - RECV_ID;
	struct ibv_qp_init_attr attr = {
		.send_cq = rig->send_cq->cq,
		.recv_cq = rig->recv_cq->cq,
		.cap = options->cap,
		.qp_type = options->is_uc ? IBV_QPT_UC : IBV_QPT_RC,
		.sq_sig_all = options->signals_all,
	};

	stand_in.qp_ids = (struct mana_rc_qp_reply){ { send_id, send_id + 1, qpn + 1, qpn } };
	return ibv_create_qp(rig->pd, &attr);
}

struct ibv_qp *rig_add_qp(struct rig *rig, uint32_t qpn, struct ibv_qp_cap cap)
{
	return create_qp(rig, qpn, &(struct rig_options){ .cap = cap });
}

/* The stand-in checks no transition, so each one has only what a provider looks at. */
void rig_connect(struct rig *rig, uint32_t psn, enum ibv_mtu mtu)
{
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_RTR, .path_mtu = mtu, .sq_psn = psn };

	assert_int_equal(qp_move(rig->qp, IBV_QPS_INIT), 0);
	assert_int_equal(ibv_modify_qp(rig->qp, &attr, IBV_QP_STATE | IBV_QP_PATH_MTU), 0);
	attr.qp_state = IBV_QPS_RTS;
	assert_int_equal(ibv_modify_qp(rig->qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN), 0);
	stand_in.modifies = 0;
}

static void destroy_rig(void *object)
{
	struct rig *rig = object;

	if (rig->qp)
		assert_int_equal(ibv_destroy_qp(rig->qp), 0);
	if (rig->recv_cq != rig->send_cq)
		assert_int_equal(ibv_destroy_cq(rig->recv_cq->cq), 0);
	assert_int_equal(ibv_destroy_cq(rig->send_cq->cq), 0);
	assert_int_equal(ibv_dealloc_pd(rig->pd), 0);
	munmap(rig->doorbells, MANA_PAGE_SIZE);
}

static uint32_t or_else(uint32_t value, uint32_t fallback)
{
	return value ? value : fallback;
}

struct rig *rig_create(struct rig_options options)
{
	struct rig *rig = suite_alloc(sizeof(*rig));

	options.cap.max_send_wr = or_else(options.cap.max_send_wr, 16);
	options.cap.max_recv_wr = or_else(options.cap.max_recv_wr, 16);
	stand_in = (struct stand_in){ 0 };
	rig->context = device_open("mana_0");
	rig->pd = ibv_alloc_pd(rig->context);
	assert_non_null(rig->pd);
	rig->doorbells = mmap(NULL, MANA_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED,
			      rig->context->cmd_fd, MANA_DOORBELL_KEY);
	assert_ptr_not_equal(rig->doorbells, MAP_FAILED);
	rig->send_cq = create_cq(rig->context, CQ_ID);
	rig->recv_cq = options.has_two_cqs ? create_cq(rig->context, CQ_ID + 1) : rig->send_cq;
	rig->qp = create_qp(rig, RECV_ID, &options);
	suite_defer(destroy_rig, rig);
	assert_non_null(rig->qp);
	rig->queues = stand_in.qp;
	if (!options.is_uc)
		rig->rollback =
			(void *)(ring_of(rig, MANA_REQUESTER_SQ) +
				 rig->queues.sizes[MANA_REQUESTER_SQ] - sizeof(*rig->rollback));
	rig_connect(rig, or_else(options.psn, FIRST_PSN), or_else(options.mtu, IBV_MTU_1024));
	return rig;
}

uint64_t take_doorbell(struct rig *rig, enum mana_doorbell doorbell)
{
	return __atomic_exchange_n(&rig->doorbells[doorbell / sizeof(uint64_t)], 0,
				   __ATOMIC_ACQUIRE);
}

void assert_words(const void *memory, const char *hex)
{
	const uint32_t *words = memory;
	char *rest;

	for (size_t i = 0; *hex; i++, hex = rest) {
		unsigned long expected = strtoul(hex, &rest, 16);

		if (words[i] != expected)
			fail_msg("word %zu is %x, not %lx", i, words[i], expected);
	}
}

static struct ibv_sge *make_sges(int count, uint32_t length)
{
	struct ibv_sge *sges = suite_alloc((count + 1) * sizeof(*sges));

	for (int i = 0; i < count; i++)
		sges[i] = (struct ibv_sge){ .addr = 0x1000, .length = length, .lkey = 0x77 };
	return sges;
}

struct ibv_send_wr *request(struct rig *rig, enum ibv_wr_opcode opcode, int sges, uint32_t length)
{
	struct ibv_send_wr *wr = suite_alloc(sizeof(*wr));

	*wr = (struct ibv_send_wr){
		.wr_id = ++rig->last_wr_id,
		.sg_list = make_sges(sges, length),
		.num_sge = sges,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = htobe32(0x11223344),
		.wr.rdma = { .remote_addr = REMOTE_ADDRESS, .rkey = 0x55 },
	};
	return wr;
}

int post(struct rig *rig, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	return ibv_post_send(rig->qp, wr, &bad);
}

int post_sends(struct rig *rig, int count)
{
	int status = 0;

	for (int i = 0; !status && i < count; i++)
		status = post(rig, request(rig, IBV_WR_SEND, 1, 100));
	return status;
}

int post_receives(struct rig *rig, int count, int sges)
{
	struct ibv_recv_wr chain[CHAIN_LIMIT], *bad;
	struct ibv_sge *list = make_sges(sges, 4096);

	for (int i = 0; i < count; i++)
		chain[i] = (struct ibv_recv_wr){ ++rig->last_wr_id,
						 i + 1 < count ? &chain[i + 1] : NULL, list, sges };
	return ibv_post_recv(rig->qp, chain, &bad);
}

void write_cqe(struct played_cq *cq, struct mana_cqe cqe)
{
	struct mana_cqe *slot = &cq->entries[cq->written % cq->depth];
	uint32_t lap = field_prep(MANA_CQE_LAP, cq->written++ / cq->depth + 1);

	memcpy(slot, &cqe, offsetof(struct mana_cqe, owner));
	__atomic_store_n(&slot->owner, cqe.owner | lap, __ATOMIC_RELEASE);
}

void acknowledge(struct rig *rig, uint32_t psn)
{
	write_cqe(rig->send_cq,
		  (struct mana_cqe){ .kind = MANA_CQE_ARMED, .psn = psn, .owner = READ_ID });
}

void finish_uc_send(struct rig *rig)
{
	write_cqe(rig->send_cq,
		  (struct mana_cqe){ .kind = MANA_CQE_UC_SENT, .owner = SEND_ID | MANA_CQE_IS_SQ });
}

void deliver(struct rig *rig, enum mana_cqe_type type, uint32_t wqe_offset, uint32_t length)
{
	write_cqe(rig->recv_cq, (struct mana_cqe){ .kind = type,
						   .length = length,
						   .immediate = 0x11223344,
						   .wqe_offset = wqe_offset,
						   .owner = RECV_ID });
}

static struct mana_cqe error_cqe(uint32_t vendor_error, uint32_t psn, uint32_t owner)
{
	return (struct mana_cqe){
		.kind = MANA_CQE_ERROR | field_prep(MANA_CQE_VENDOR_ERROR, vendor_error),
		.psn = psn,
		.owner = owner,
	};
}

void fail_sends(struct rig *rig, uint32_t vendor_error, uint32_t psn)
{
	write_cqe(rig->send_cq, error_cqe(vendor_error, psn, SEND_ID | MANA_CQE_IS_SQ));
}

void fail_receives(struct rig *rig, uint32_t vendor_error)
{
	write_cqe(rig->recv_cq, error_cqe(vendor_error, 0, RECV_ID));
}

struct ibv_wc rig_expect_completion(struct rig *rig, uint64_t wr_id, enum ibv_wc_status status)
{
	struct ibv_wc wc = { 0 };

	assert_int_equal(ibv_poll_cq(rig->send_cq->cq, 1, &wc), 1);
	assert_int_equal(wc.wr_id, wr_id);
	assert_int_equal(wc.status, status);
	return wc;
}

void expect_nothing(struct rig *rig)
{
	struct ibv_wc wc;

	assert_int_equal(ibv_poll_cq(rig->send_cq->cq, 1, &wc), 0);
}
