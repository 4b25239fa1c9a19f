/* WQEs, RX descriptors and doorbells written without a provider. */
#include "adapters/efa/support/producer.h"

struct producer *producer_of(struct end *end)
{
	struct producer *producer = suite_alloc(sizeof(*producer));

	producer->end = end;
	producer->rings = rings_of(end->qp);
	producer->sends.ring = producer->rings.send_cq;
	producer->receives.ring = producer->rings.recv_cq;
	return producer;
}

static struct efa_wqe_header compose_header(const struct end *end, struct request request)
{
	static const uint8_t ctrl1[] = {
		[IBV_WR_SEND] = EFA_OP_SEND,
		[IBV_WR_SEND_WITH_IMM] = EFA_OP_SEND | EFA_WQE_CTRL1_HAS_IMM,
		[IBV_WR_RDMA_READ] = EFA_OP_RDMA_READ,
		[IBV_WR_RDMA_WRITE] = EFA_OP_RDMA_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = EFA_OP_RDMA_WRITE | EFA_WQE_CTRL1_HAS_IMM,
	};

	return (struct efa_wqe_header){
		.req_id = (uint16_t)request.id,
		.ctrl1 = ctrl1[request.opcode] | EFA_WQE_CTRL1_META_DESC |
			 (request.is_inline ? EFA_WQE_CTRL1_INLINE : 0),
		.ctrl2 = EFA_WQE_CTRL2_FIRST | EFA_WQE_CTRL2_LAST | EFA_WQE_CTRL2_COMP_REQ,
		.dest_qp_num = (uint16_t)end->peer.qpn,
		.length = request.is_inline ? (uint16_t)request.length : 1,
		.immediate = request.immediate,
		.ah = ah_number(end->ah),
		.qkey = end->peer.qkey,
	};
}

struct efa_wqe producer_compose(const struct producer *producer, struct request request)
{
	const struct end *end = producer->end;
	const uint8_t *data = end->memory + request.offset;
	struct efa_buffer_desc local = { request.length, end->lkey, (uintptr_t)data };
	struct efa_buffer_desc remote = { request.length, end->peer.rkey,
					  end->peer.memory + request.remote_offset };
	bool is_rdma = request.opcode != IBV_WR_SEND && request.opcode != IBV_WR_SEND_WITH_IMM;
	struct efa_wqe wqe;

	pattern_fill(&wqe, sizeof(wqe), producer->wqes);
	wqe.header = compose_header(end, request);
	if (is_rdma)
		wqe.rdma.remote = remote;
	if (request.is_inline)
		memcpy(is_rdma ? wqe.rdma.inline_data : wqe.inline_data, data, request.length);
	else
		*(is_rdma ? &wqe.rdma.local : &wqe.sges[0]) = local;
	return wqe;
}

void doorbell_store(uint32_t *doorbell, uint32_t value)
{
	__atomic_thread_fence(__ATOMIC_RELEASE);
	*(volatile uint32_t *)doorbell = value;
}

void producer_push(struct producer *producer, struct efa_wqe wqe)
{
	const struct efadv_wq_attr *sq = &producer->rings.sq;

	wqe.header.ctrl2 |= producer->wqes / sq->num_entries % 2;
	memcpy(wq_entry(sq, producer->wqes++), &wqe, sq->entry_size);
}

void producer_ring(struct producer *producer)
{
	doorbell_store(producer->rings.sq.doorbell, producer->wqes & EFA_DOORBELL_COUNT);
}

struct efa_cqe producer_execute(struct producer *producer, struct efa_wqe wqe)
{
	struct efa_cqe cqe;

	producer_push(producer, wqe);
	producer_ring(producer);
	cqe = reader_next(&producer->sends);
	assert_int_equal(cqe.req_id, wqe.header.req_id);
	assert_int_equal(cqe.qp_num, producer->end->own.qpn);
	assert_int_equal(field_get(EFA_CQE_QUEUE, cqe.flags), EFA_QUEUE_SEND);
	return cqe;
}

void producer_receive(struct producer *producer, struct request request, uint32_t parts)
{
	for (uint32_t part = 0; part < parts; part++) {
		uint32_t length = request.length / parts;
		struct ibv_sge sge =
			sge_at(producer->end, request.offset + (size_t)part * length, length);
		struct efa_rx_desc desc = {
			.address = sge.addr,
			.req_id = (uint16_t)request.id,
			.length = (uint16_t)length,
			.lkey_ctrl =
				sge.lkey | EFA_RX_FIRST | (part == parts - 1 ? EFA_RX_LAST : 0),
		};

		memcpy(wq_entry(&producer->rings.rq, producer->rx_descs++), &desc, sizeof(desc));
	}
	doorbell_store(producer->rings.rq.doorbell, producer->rx_descs & EFA_DOORBELL_COUNT);
}

bool reader_has_entry(const struct cq_reader *reader)
{
	const struct efa_cqe *cqe = (const void *)cq_entry(&reader->ring, reader->consumed);

	return (__atomic_load_n(&cqe->flags, __ATOMIC_ACQUIRE) & EFA_CQE_PHASE) ==
	       cq_phase(&reader->ring, reader->consumed);
}

static void reader_report(struct cq_reader *reader, uint32_t arm)
{
	doorbell_store(reader->ring.doorbell,
		       arm | field_prep(EFA_CQ_DOORBELL_CMD_SN, reader->events) |
			       field_prep(EFA_DOORBELL_COUNT, reader->consumed));
}

struct efa_cqe reader_next(struct cq_reader *reader)
{
	struct efa_cqe cqe;

	wait_until(reader_has_entry(reader));
	memcpy(&cqe, cq_entry(&reader->ring, reader->consumed++), sizeof(cqe));
	reader_report(reader, 0);
	return cqe;
}

void reader_arm(struct cq_reader *reader)
{
	reader_report(reader, EFA_CQ_DOORBELL_ARM);
}
