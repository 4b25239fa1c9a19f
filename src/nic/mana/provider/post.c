/*
 * Posting. A request enters the shadow queue before the device can see its WQE, so a poll on
 * another thread always finds it. The requests of one call share a doorbell. If one is refused,
 * those before it stay posted.
 */
#include <endian.h>
#include <string.h>

#include "nic/mana/provider/psn.h"
#include "nic/mana/provider/qp.h"
#include "util/copy.h"
#include "util/verb_names.h"
#include "util/verb_opcodes.h"
#include "verbs/doorbell_calls.h"

static int check_sge_count(int count)
{
	if (unlikely(count < 0 || count > MANA_WQE_SGE_LIMIT))
		return refuse(EINVAL, "num_sge is %d, but a WQE can count only 0 to %d", count,
			      MANA_WQE_SGE_LIMIT);
	return 0;
}

static inline int check_depth(const struct mana_qp_side *side, const char *requests)
{
	if (unlikely(mana_shadow_is_full(&side->pending)))
		return refuse(ENOMEM, "QP %#x already has its %u %s; poll for completions",
			      side->qp->qp_num, side->pending.mask + 1, requests);
	return 0;
}

static inline int check_room(const struct mana_work_queue *wq, uint32_t units, int error_if_full)
{
	if (unlikely(!mana_wq_has_room(wq, units)))
		return refuse(
			error_if_full,
			"queue %#x, of %u bytes, has no room for %u more; poll for completions",
			wq->id, wq->units * MANA_UNIT, units * MANA_UNIT);
	return 0;
}

static int refuse_in_state(const struct ibv_qp *qp, const char *needed)
{
	return refuse(EINVAL, "QP %#x is in %s, but this request needs %s", qp->qp_num,
		      qp_state_name(qp->state), needed);
}

/* Sends */

/* An empty row is an opcode that MANA lacks. */
static const struct operation {
	enum mana_wqe_type type;
	enum ibv_wc_opcode completion;
	bool is_rdma;
	bool takes_receive; /* consumes a receive at the peer */
} operations[] = {
	[IBV_WR_SEND] = { MANA_WQE_SEND, IBV_WC_SEND, .takes_receive = true },
	[IBV_WR_SEND_WITH_IMM] = { MANA_WQE_SEND_IMM, IBV_WC_SEND, .takes_receive = true },
	[IBV_WR_RDMA_WRITE] = { MANA_WQE_WRITE, IBV_WC_RDMA_WRITE, .is_rdma = true },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { MANA_WQE_WRITE_IMM, IBV_WC_RDMA_WRITE, .is_rdma = true,
					 .takes_receive = true },
	[IBV_WR_RDMA_READ] = { MANA_WQE_READ, IBV_WC_RDMA_READ, .is_rdma = true },
};

/* A request that has passed its checks. */
struct send {
	const struct ibv_send_wr *wr;
	const struct operation *operation;
	struct mana_sge_list list; /* the SGEs of its send WQE */
	uint32_t slots;            /* those SGEs, plus one for a write's immediate */
	uint32_t length;
	bool is_signaled;
};

static uint32_t total_length(struct mana_sge_list list)
{
	uint32_t length = 0;

	for (uint32_t i = 0; i < list.count; i++)
		length += list.sges[i].length;
	return length;
}

static struct mana_wqe_header send_header(const struct send *send, enum ibv_mtu mtu)
{
	bool has_long_oob = send->operation->type == MANA_WQE_WRITE_IMM;
	uint32_t padding = send->slots % 2;

	return (struct mana_wqe_header){
		.padding = field_prep(MANA_WQE_PADDING_SGES, padding),
		.control = field_prep(MANA_WQE_SGES, send->list.count + padding) |
			   field_prep(MANA_WQE_OOB_SIZE,
				      has_long_oob ? MANA_OOB_WRITE_IMM : MANA_OOB_SEND) |
			   field_prep(MANA_WQE_MTU, UINT32_C(1) << mana_mtu_shift(mtu)) |
			   field_prep(MANA_WQE_CHECK_SN, send->operation->takes_receive),
	};
}

/* IBV_SEND_INLINE is ignored, as libmana ignores it: the SGEs go to the device as they are. */
static uint32_t request_word(const struct send *send, uint32_t psn)
{
	unsigned flags = send->wr->send_flags;

	return field_prep(MANA_SEND_TYPE, send->operation->type) |
	       (flags & IBV_SEND_FENCE ? MANA_SEND_FENCE : 0) |
	       (flags & IBV_SEND_SOLICITED ? MANA_SEND_SOLICITED : 0) |
	       (send->is_signaled ? MANA_SEND_SIGNALED : 0) | field_prep(MANA_SEND_PSN, psn);
}

/* On UC, the store to `control` hands the WQE to the device. */
static void write_send_wqe(struct mana_requester *requester, const struct send *send)
{
	const struct ibv_send_wr *wr = send->wr;
	struct mana_work_queue *wq = &requester->side.wq;
	struct mana_send_wqe *wqe = mana_wq_at(wq, 0);
	struct mana_wqe_header header = send_header(send, requester->mtu);
	uint32_t offset = sizeof(*wqe);

	wqe->header.padding = header.padding;
	wqe->request = request_word(send, requester->next_psn);
	wqe->ssn = requester->next_ssn;
	memset(&wqe->rdma, 0, sizeof(wqe->rdma));
	if (send->operation->is_rdma) {
		wqe->rdma.address_high = wr->wr.rdma.remote_addr >> 32;
		wqe->rdma.address_low = wr->wr.rdma.remote_addr;
		wqe->rdma.rkey = wr->wr.rdma.rkey;
		wqe->rdma.length = send->length;
	}
	if (send->operation->type == MANA_WQE_SEND_IMM)
		wqe->immediate = be32toh(wr->imm_data);
	if (send->operation->type == MANA_WQE_WRITE_IMM) {
		*(struct mana_write_imm *)mana_wq_at(wq, offset) =
			(struct mana_write_imm){ .immediate = be32toh(wr->imm_data) };
		offset += sizeof(struct mana_write_imm);
	}
	mana_wq_write_sges(wq, offset, send->list);
	__atomic_store_n(&wqe->header.control, header.control, __ATOMIC_RELEASE);
}

/* A read's SGEs go to the requester's receive queue, and its send WQE has only a dummy. */
static NOINLINE int post_read_buffers(struct mana_user_qp *qp, struct mana_sge_list list,
				      uint32_t units)
{
	struct mana_work_queue *reads = &qp->requester.reads;
	int error = qp->core.base.qp_type == IBV_QPT_UC
			    ? refuse(EINVAL, "QP %#x is a UC QP, which cannot read",
				     qp->core.base.qp_num)
			    : check_room(reads, units, EINVAL);

	if (error)
		return error;
	mana_wq_post_receive(reads, list, MANA_WQE_CHECK_SN, qp->requester.next_psn);
	mana_ring_receive(qp->doorbells, reads, 1);
	return 0;
}

static int check_send(const struct mana_requester *requester, const struct ibv_send_wr *wr,
		      struct send *send)
{
	int error = check_depth(&requester->side, "send requests");

	if (error)
		return error;
	if (unlikely((unsigned)wr->opcode >= ARRAY_SIZE(operations) ||
		     !operations[wr->opcode].type))
		return refuse(EINVAL, "opcode is %d, but MANA can only send, write and read",
			      wr->opcode);
	error = check_sge_count(wr->num_sge);
	if (error)
		return error;
	send->wr = wr;
	send->operation = &operations[wr->opcode];
	send->list = mana_sge_list(wr->sg_list, wr->num_sge);
	send->length = total_length(send->list);
	send->is_signaled = requester->sq_sig_all || (wr->send_flags & IBV_SEND_SIGNALED);
	return 0;
}

static int post_one_send(struct mana_user_qp *qp, const struct ibv_send_wr *wr)
{
	struct mana_requester *requester = &qp->requester;
	struct mana_work_queue *wq = &requester->side.wq;
	struct mana_shadow_entry entry = { .wr_id = wr->wr_id };
	struct send send;
	int error = check_send(requester, wr, &send);

	if (error)
		return error;
	if (wr->opcode == IBV_WR_RDMA_READ) {
		entry.read_units = mana_recv_wqe_units(send.list.count);
		error = post_read_buffers(qp, send.list, entry.read_units);
		if (error)
			return error;
		send.list = mana_sge_list(NULL, 0);
	}
	send.slots = send.list.count + (wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM);
	entry.units = mana_send_wqe_units(send.slots);
	error = check_room(wq, entry.units, EINVAL);
	if (error)
		return error;

	entry.opcode = send.operation->completion;
	entry.is_signaled = send.is_signaled;
	entry.last_psn = mana_psn_last(requester->next_psn, send.length, requester->mtu);
	mana_shadow_push(&requester->side.pending, entry);
	write_send_wqe(requester, &send);
	atomic_store_explicit(&requester->rollback->right, wq->producer, memory_order_release);
	mana_wq_produce(wq, entry.units);
	requester->next_psn = mana_psn_next(entry.last_psn);
	requester->next_ssn = mana_psn_next(requester->next_ssn);
	return 0;
}

/*
 * All of a context's QPs share one send doorbell, so threads that write it slow each other down.
 * The device finds an RC QP's sends through its rollback block instead. So RC QPs stop ringing the
 * doorbell once a second thread has posted.
 */
static bool rings_send_doorbell(const struct ibv_qp *qp)
{
	struct mana_user_context *context = to_mana_context(qp->context);
	uintptr_t first = context->first_poster;

	if (qp->qp_type != IBV_QPT_RC)
		return true;
	if (context->has_several_posters)
		return false;
	if (!first)
		context->first_poster = lock_this_thread();
	else if (first != lock_this_thread())
		context->has_several_posters = true;
	return true;
}

int mana_post_send(struct ibv_qp *base, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct mana_user_qp *qp = to_mana_qp(base);
	struct mana_qp_side *side = &qp->requester.side;
	const struct ibv_send_wr *first = wr;
	int error = 0;

	lock_acquire(&side->lock);
	if (unlikely(base->state != IBV_QPS_RTS))
		error = refuse_in_state(base, "RTS");
	while (!error && wr && !(error = post_one_send(qp, wr)))
		wr = wr->next;
	if (wr != first && rings_send_doorbell(base))
		mana_ring_send(qp->doorbells, &side->wq);
	lock_release(&side->lock);

	if (wr != first)
		verbsim_sq_doorbell(base->handle);
	if (error && bad)
		*bad = wr;
	report_failure(error && is_atomic_request(wr), base->context, NIC_FEATURE_ATOMICS);
	return -error;
}

/* Receives */

static int post_one_receive(struct mana_qp_side *side, const struct ibv_recv_wr *wr)
{
	struct mana_sge_list list = mana_sge_list(wr->sg_list, wr->num_sge);
	struct mana_shadow_entry entry = {
		.wr_id = wr->wr_id,
		.opcode = IBV_WC_RECV,
		.units = mana_recv_wqe_units(list.count),
	};
	int error = check_depth(side, "receives");

	if (!error)
		error = check_sge_count(wr->num_sge);
	if (!error)
		error = check_room(&side->wq, entry.units, ENOMEM);
	if (error)
		return error;
	mana_shadow_push(&side->pending, entry);
	mana_wq_post_receive(&side->wq, list, 0, 0);
	return 0;
}

/* There is no doorbell call: the device looks at the ring when a message needs a receive. */
int mana_post_recv(struct ibv_qp *base, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct mana_user_qp *qp = to_mana_qp(base);
	struct mana_qp_side *side = &qp->responder;
	unsigned posted = 0;
	int error = 0;

	lock_acquire(&side->lock);
	if (unlikely(base->state == IBV_QPS_RESET || base->state == IBV_QPS_ERR))
		error = refuse_in_state(base, "one other than RESET and ERR");
	for (; !error && wr && !(error = post_one_receive(side, wr)); wr = wr->next)
		posted++;
	mana_ring_receive(qp->doorbells, &side->wq, posted);
	lock_release(&side->lock);

	if (error && bad)
		*bad = wr;
	return -error;
}
