/*
 * Fetches send WQEs from a QP's ring, checks them, and gives them to its transport. A WQE that is
 * wrong still takes its turn, and fails then.
 *
 * A bind or a local invalidation is carried out here, once every earlier request has finished.
 * Later WQEs wait in the ring until then.
 */
#include <errno.h>

#include "engine/shards.h"
#include "nic/ib/driver.h"
#include "nic/ib/window.h"
#include "nic/roce/abi.h"
#include "nic/roce/driver/driver.h"
#include "nic/roce/limits.h"
#include "util/flush_verb.h"
#include "util/log.h"

enum {
	RC = 1 << IBV_QPT_RC,
	CONNECTED = RC | 1 << IBV_QPT_UC,
	ANY = CONNECTED | 1 << IBV_QPT_UD,
};

static const struct opcode_row {
	uint8_t operation;
	uint8_t qp_types;
} opcodes[] = {
	[IBV_WR_SEND] = { IB_SEND, ANY },
	[IBV_WR_SEND_WITH_IMM] = { IB_SEND_WITH_IMM, ANY },
	[IBV_WR_SEND_WITH_INV] = { IB_SEND_WITH_INV, RC },
	[IBV_WR_RDMA_WRITE] = { IB_WRITE, CONNECTED },
	[IBV_WR_RDMA_WRITE_WITH_IMM] = { IB_WRITE_WITH_IMM, CONNECTED },
	[IBV_WR_RDMA_READ] = { IB_READ, RC },
	[IBV_WR_ATOMIC_CMP_AND_SWP] = { IB_COMPARE_SWAP, RC },
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = { IB_FETCH_ADD, RC },
	[IBV_WR_ATOMIC_WRITE] = { IB_ATOMIC_WRITE, RC },
	[WR_FLUSH] = { IB_FLUSH, RC },
	[IBV_WR_BIND_MW] = { IB_BIND_MW, CONNECTED },
	[IBV_WR_LOCAL_INV] = { IB_LOCAL_INV, CONNECTED },
};

/* A WQE on its way to becoming a request. Its header is a copy, and the rest is read only once. */
struct fetch {
	struct ib_qp *qp;
	const volatile struct roce_buffers *buffers;
	struct roce_work_request header;
	struct ib_request *request;
	struct ib_request_details details;
};

static NOINLINE void fail(struct fetch *fetch, enum ib_status status, enum check_outcome outcome,
			  const char *reason)
{
	if (fetch->request->status)
		return;
	fetch->request->status = (uint8_t)status;
	fetch->request->length = 0;
	fetch->request->sge_count = 0;
	fetch->details.outcome = (uint8_t)outcome;
	fetch->details.reason = reason;
	log_debug("QP %u fails a request: %s", fetch->qp->base.qpn, reason);
}

/* The bytes stay in the WQE, which the program cannot reuse until the request has completed. */
static void take_inline_data(struct fetch *fetch, uint32_t length)
{
	const struct ib_qp *qp = fetch->qp;
	struct ib_request *request = fetch->request;

	fetch->details.is_inline = true;
	request->length = length;
	request->sge_count = 1;
	request->sges[0] =
		(struct ib_sge){ (uintptr_t)fetch->buffers->sges - (uintptr_t)qp->sends.entries,
				 length, IB_INLINE_KEY };
	if (unlikely(length > qp->base.cap.max_inline_data))
		fail(fetch, IB_LOCAL_LENGTH, CHECK_BAD_LENGTH,
		     "it has more inline data than max_inline_data");
	else if (unlikely(request->operation >= IB_READ))
		fail(fetch, IB_MALFORMED_WORK, CHECK_INLINE_RESPONSE, "IBV_SEND_INLINE is set");
}

/* The WQE's own length is ignored: Soft-RoCE's provider got it wrong before rdma-core 64. */
static inline void take_sges(struct fetch *fetch, uint32_t count)
{
	struct ib_request *request = fetch->request;
	uint64_t length = 0;

	if (unlikely(count > fetch->qp->base.cap.max_send_sge)) {
		fail(fetch, IB_MALFORMED_WORK, CHECK_BAD_REQUEST,
		     "it has more SGEs than max_send_sge");
		return;
	}
	for (uint32_t i = 0; i < count; i++) {
		const volatile struct ibv_sge *from = &fetch->buffers->sges[i];
		const struct ib_sge sge = { from->addr, from->length, from->lkey };

		request->sges[i] = sge;
		if (unlikely(sge.key == IB_INLINE_KEY))
			request->sges[i].key = 0;
		length += sge.length;
	}
	request->sge_count = (uint8_t)count;
	request->length = (uint32_t)length;
	if (unlikely(length > ROCE_MAX_MSG_SIZE))
		fail(fetch, IB_LOCAL_LENGTH, CHECK_BAD_LENGTH,
		     "it is longer than the port's max_msg_sz");
}

static ALWAYS_INLINE void take_buffers(struct fetch *fetch)
{
	uint32_t count = fetch->buffers->sge_count;
	uint32_t length = fetch->buffers->length;

	/* Soft-RoCE's ibv_wr_set_inline_data() sets no flag, but leaves a length with no SGEs. */
	if ((fetch->header.flags & IBV_SEND_INLINE) || (!count && length))
		take_inline_data(fetch, length);
	else
		take_sges(fetch, count);
}

static void take_datagram_address(struct fetch *fetch)
{
	struct roce_device *device = roce_device_of(fetch->qp->device);
	struct ib_ah *ah = id_table_find(&device->ahs, fetch->header.ud.ah_number - 1);

	if (unlikely(!ah || ah->base.pd != fetch->qp->base.pd)) {
		fail(fetch, IB_MALFORMED_WORK, CHECK_BAD_AH, "its AH is gone, or of another PD");
		ah = &device->null_ah;
	}
	if (unlikely(fetch->request->length > 1U << ib_mtu_shift(device->base.mtu)))
		fail(fetch, IB_LOCAL_LENGTH, CHECK_BAD_LENGTH,
		     "a datagram cannot be longer than the port's active_mtu");
	ib_request_set_ah(fetch->request, ah, fetch->header.ud.qpn, fetch->header.ud.qkey);
}

static void take_atomic(struct fetch *fetch)
{
	struct ib_request *request = fetch->request;

	take_buffers(fetch);
	request->rkey = fetch->header.atomic.rkey;
	request->compare = fetch->header.atomic.compare_add;
	request->operand =
		request->operation == IB_FETCH_ADD ? request->compare : fetch->header.atomic.swap;
	if (request->length != sizeof(uint64_t))
		fail(fetch, IB_LOCAL_LENGTH, CHECK_BAD_ATOMIC, "its SGEs do not add up to 8 bytes");
}

static struct ib_bind bind_of(const struct roce_work_request *header)
{
	return (struct ib_bind){
		header->bind.address,    header->bind.length,  header->bind.lkey,
		header->bind.window_key, header->bind.new_key, header->bind.access
	};
}

static NOINLINE void take_uncommon(struct fetch *fetch)
{
	const struct roce_work_request *header = &fetch->header;
	const struct ib_bind bind = bind_of(header);
	struct ib_request *request = fetch->request;
	const char *reason;

	switch (request->operation) {
	case IB_ATOMIC_WRITE:
		request->operand = fetch->buffers->sges[0].addr;
		request->length = sizeof(request->operand);
		break;
	case IB_FLUSH:
		request->rkey = header->flush.rkey;
		request->length = fetch->buffers->length;
		request->immediate = field_prep(IB_FETH_PLACEMENT, header->flush.placement) |
				     field_prep(IB_FETH_SELECTIVITY, header->flush.selectivity);
		break;
	case IB_BIND_MW:
		reason = ib_check_bind(&fetch->qp->base, &bind);
		if (reason)
			fail(fetch, IB_MW_BIND_ERR, CHECK_BAD_BIND, reason);
		break;
	case IB_LOCAL_INV:
		reason = ib_check_invalidation(&fetch->qp->base, header->invalidate_rkey, false);
		if (reason)
			fail(fetch, IB_MW_BIND_ERR, CHECK_BAD_INVALIDATION, reason);
		break;
	default:
		take_atomic(fetch);
	}
}

static void fill(struct fetch *fetch, struct opcode_row row)
{
	const struct roce_work_request *header = &fetch->header;
	struct ib_request *request = fetch->request;
	const struct ib_qp *qp = fetch->qp;

	request->cookie = header->wr_id;
	request->operation = row.operation;
	request->immediate = row.operation == IB_SEND_WITH_INV ? header->invalidate_rkey
							       : be32toh(header->immediate);
	request->is_signaled = qp->sq_sig_all || (header->flags & IBV_SEND_SIGNALED);
	request->is_fenced = header->flags & IBV_SEND_FENCE;
	request->is_solicited = header->flags & IBV_SEND_SOLICITED;
	request->remote_address = header->rdma.address;
	request->rkey = header->rdma.rkey;
	if (unlikely(!(row.qp_types & 1 << qp->base.type)))
		fail(fetch, IB_MALFORMED_WORK, CHECK_BAD_REQUEST,
		     "this type of QP lacks its opcode");
	else if (likely(row.operation <= IB_READ))
		take_buffers(fetch);
	else
		take_uncommon(fetch);
	if (qp->base.type == IBV_QPT_UD)
		take_datagram_address(fetch);
}

static NOINLINE void run_locally(const struct fetch *fetch)
{
	const struct ib_bind bind = bind_of(&fetch->header);
	struct ib_qp *qp = fetch->qp;

	if (fetch->request->operation == IB_BIND_MW)
		ib_bind(&qp->base, &bind);
	else
		ib_invalidate(&qp->base, fetch->header.invalidate_rkey, false);
	ib_complete_send(qp, fetch->request, IB_OK);
	ib_qp_progress(qp);
}

static bool must_hold_local_request(const struct ib_qp *qp)
{
	return qp->sends_queued || qp->state == IBV_QPS_SQD;
}

/* Returns false if the WQE must wait in the ring. */
static bool fetch_one(struct ib_qp *qp)
{
	const struct roce_send_wqe *wqe = ib_queue_entry(&qp->sends, qp->sends.index);
	struct opcode_row row = { 0 };
	struct fetch fetch;

	fetch.qp = qp;
	fetch.buffers = &wqe->buffers;
	fetch.header = wqe->request;
	fetch.details = (struct ib_request_details){ 0 };
	/* From here on, only the copy of the header is read. */
	atomic_signal_fence(memory_order_seq_cst);
	if (likely(fetch.header.opcode < ARRAY_SIZE(opcodes)))
		row = opcodes[fetch.header.opcode];
	if (unlikely(row.operation >= IB_BIND_MW) && must_hold_local_request(qp))
		return false;
	/* A ring that the program has overfilled waits too. */
	fetch.request = qp->sends_queued < qp->base.cap.max_send_wr
				? ib_qp_reserve(qp, qp->base.cap.max_send_sge)
				: NULL;
	if (unlikely(!fetch.request))
		return false;
	/* Every shard reads the windows. */
	if (unlikely(row.operation >= IB_BIND_MW))
		engine_lock_if_in_shard();
	fetch.request->sge_count = 0;
	fill(&fetch, row);
	qp->sends.index = ib_queue_next(&qp->sends, qp->sends.index);
	ib_qp_begin(qp, fetch.request, &fetch.details);
	if (unlikely(row.operation >= IB_BIND_MW) && !fetch.request->status &&
	    qp->state == IBV_QPS_RTS)
		run_locally(&fetch);
	else
		ib_qp_post(qp, fetch.request);
	if (unlikely(row.operation >= IB_BIND_MW))
		engine_unlock_if_in_shard();
	return true;
}

/* A loop, and not a call from the transport's callback, so that the stack stays shallow. */
void roce_fetch_sends(struct ib_qp *qp)
{
	uint32_t head = atomic_load_explicit(qp->sends.head, memory_order_acquire);
	uint32_t left = ib_queue_span(&qp->sends, qp->sends.index, head);

	qp->awaits_fetch = false;
	if (qp->state < IBV_QPS_RTS || !left)
		return;
	do {
		while (left && fetch_one(qp))
			left--;
		ib_qp_send(qp);
	} while (unlikely(left) && !must_hold_local_request(qp));
	qp->awaits_fetch = left;
}

int roce_post_send_ring(struct nic_qp *base)
{
	struct ib_qp *qp = ib_qp_of(base);

	if (likely(qp->state >= IBV_QPS_RTS)) {
		ib_sq_doorbell(base);
		return 0;
	}
	/* The program is told that the post failed, so its requests must never run. */
	ib_queue_discard(&qp->sends);
	return refuse(EINVAL, "QP %u takes no sends before RTS", base->qpn);
}
