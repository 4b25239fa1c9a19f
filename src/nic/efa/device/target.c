/* The target side: checking a request from a peer, in the documented order, and moving its data. */
#include "nic/efa/abi.h"
#include "nic/efa/device/device.h"

/* A request from a peer, with what the checks have looked up so far. */
struct inbound_request {
	struct efa_peer *peer;
	const struct srd_header *header;
	struct efa_qp *qp;
	const struct efa_ah *ah; /* the target's AH for the sender, or NULL */
};

static enum srd_status check_dest_qp(struct inbound_request *inbound)
{
	struct efa_device *device = inbound->peer->device;
	const struct srd_header *header = inbound->header;
	struct efa_qp *qp = id_table_find(&device->qps, efa_qp_id(device, header->dest_qpn));

	if (unlikely(!qp || qp->base.qpn != header->dest_qpn || qp->state < IBV_QPS_RTR ||
		     qp->state == IBV_QPS_ERR ||
		     qp->is_srd == (header->opcode == SRD_OP_DATAGRAM) || qp->qkey != header->qkey))
		return SRD_BAD_DEST_QPN;
	inbound->qp = qp;
	inbound->ah = efa_host_find_ah(inbound->peer->host, qp->base.pd);
	return SRD_OK;
}

static enum srd_status check_rdma_access(const struct inbound_request *inbound, uint32_t cap,
					 uint32_t access, void **segment)
{
	const struct efa_device *device = inbound->peer->device;
	const struct srd_rdma_header *rdma = &inbound->header->rdma;
	uint8_t flags = inbound->header->flags;
	char *start;

	if (!(device->profile.caps & cap) ||
	    ((flags & SRD_FLAG_IMMEDIATE) &&
	     inbound->qp->takes_unsolicited != !!(flags & SRD_FLAG_UNSOLICITED)))
		return SRD_FEATURE_MISMATCH;
	if (!inbound->ah)
		return SRD_UNKNOWN_PEER;
	*segment = NULL;
	if (!rdma->length)
		return SRD_OK;
	start = mr_resolve(&device->mrs, inbound->qp->base.pd,
			   (struct mr_span){ rdma->rkey, rdma->address, rdma->length }, access);
	if (!start)
		return SRD_BAD_ADDRESS;
	*segment = start + rdma->segment_offset;
	return SRD_OK;
}

static enum srd_status not_ready(const struct inbound_request *inbound)
{
	if (inbound->qp->state == IBV_QPS_ERR)
		return SRD_BAD_DEST_QPN;
	efa_count(inbound->peer->device, EFA_COUNT_RNR_NAKS, inbound->qp->is_srd);
	return SRD_RNR;
}

static struct efa_cqe *complete_receive(const struct inbound_request *inbound,
					const struct efa_receive *receive, uint32_t length)
{
	struct efa_cqe *cqe = efa_rq_complete(inbound->qp, receive);

	cqe->length = (uint16_t)length;
	cqe->ah = inbound->ah ? (uint16_t)inbound->ah->ahn : EFA_AH_UNKNOWN;
	cqe->src_qp_num = inbound->header->src_qpn;
	if (inbound->header->flags & SRD_FLAG_IMMEDIATE) {
		cqe->flags |= EFA_CQE_HAS_IMM;
		cqe->immediate = inbound->header->immediate;
	}
	if (inbound->header->opcode == SRD_OP_WRITE) {
		cqe->flags |= field_prep(EFA_CQE_OP, EFA_OP_RDMA_WRITE);
		cqe->length_hi = (uint16_t)(length >> 16);
	} else if (unlikely(!inbound->ah) && inbound->qp->rq.cq->reports_sgid) {
		memcpy(cqe->src_addr, inbound->peer->host->address.bytes, EFA_GID_SIZE);
	}
	return cqe;
}

struct scatter_list {
	struct iovec parts[EFA_MAX_RQ_SGE];
	unsigned count;
};

/*
 * Lists the parts of the receive's buffers that hold `length` bytes, after the first `skip`. Only
 * the keys of those parts are checked.
 */
static enum efa_status scatter(const struct efa_qp *qp, const struct efa_receive *receive,
			       uint32_t skip, uint32_t length, struct scatter_list *list)
{
	list->count = 0;
	for (unsigned i = 0; i < receive->count && (length || skip); i++) {
		const struct efa_rx_desc *desc = &receive->descs[i];
		uint32_t skipped = MIN_OF(skip, desc->length);
		struct mr_span span = { desc->lkey_ctrl & EFA_LKEY_MASK, desc->address + skipped,
					MIN_OF(length, desc->length - skipped) };
		void *bytes;

		skip -= skipped;
		if (!span.length)
			continue;
		bytes = mr_resolve(&qp->device->mrs, qp->base.pd, span, IBV_ACCESS_LOCAL_WRITE);
		if (!bytes)
			return EFA_STATUS_LOCAL_INVALID_LKEY;
		list->parts[list->count++] = (struct iovec){ bytes, span.length };
		length -= (uint32_t)span.length;
	}
	return length || skip ? EFA_STATUS_LOCAL_BAD_LENGTH : EFA_STATUS_OK;
}

static int deliver_send(const struct inbound_request *inbound, const struct rx_packet *rx_packet)
{
	struct efa_qp *qp = inbound->qp;
	struct path *path = inbound->peer->flow.path;
	uint32_t skip = qp->is_srd ? 0 : EFA_UD_PAYLOAD_OFFSET;
	struct efa_receive receive;
	struct scatter_list list;
	enum efa_status status;

	if (unlikely(!efa_rq_peek(qp, &receive)))
		return not_ready(inbound);
	status = scatter(qp, &receive, skip, rx_packet->payload_length, &list);
	if (unlikely(status != EFA_STATUS_OK)) {
		complete_receive(inbound, &receive, 0)->status = (uint8_t)status;
		return status == EFA_STATUS_LOCAL_BAD_LENGTH ? SRD_BAD_LENGTH : SRD_BAD_ADDRESS;
	}
	if (unlikely(!path->ops->place(path, rx_packet, list.parts, list.count)))
		return SRD_NOT_PLACED;
	complete_receive(inbound, &receive, skip + rx_packet->payload_length);
	efa_count(qp->device, EFA_COUNT_RECV_WRS, 1);
	efa_count(qp->device, EFA_COUNT_RECV_BYTES, rx_packet->payload_length);
	return SRD_OK;
}

/*
 * Lets the peer place its next writes to this MR itself (link/early_write.h). The checks that this
 * write has just passed hold for those too.
 */
static NOINLINE void grant_next_writes(const struct inbound_request *inbound)
{
	const struct srd_header *header = inbound->header;
	const struct efa_qp *qp = inbound->qp;
	struct path *path = inbound->peer->flow.path;
	const struct early_write_grant grant = {
		.first = { header->psn + 1, header->dest_qpn, header->rdma.rkey, header->qkey },
		.region = mr_as_write_target(
			mr_find(&qp->device->mrs, qp->base.pd, header->rdma.rkey)),
	};

	early_writes_grant(path, &grant);
}

static bool is_last_segment(const struct srd_rdma_header *rdma)
{
	return rdma->segment_offset + rdma->segment_length == rdma->length;
}

/*
 * For a write without immediate. It counts once all its data is in, and its segments may come in
 * any order, so only the initiator knows when that is for a write of several.
 */
static NOINLINE enum srd_status count_write(const struct inbound_request *inbound)
{
	const struct srd_rdma_header *rdma = &inbound->header->rdma;

	if (rdma->segment_length != rdma->length)
		return is_last_segment(rdma) ? SRD_AWAITS_END : SRD_OK;
	efa_rq_hold_count(inbound->qp, EFA_OP_RDMA_WRITE);
	return SRD_OK;
}

/* The data has been moved, so an END succeeds even if its QP has gone. */
static NOINLINE int deliver_end(const struct inbound_request *inbound)
{
	if (inbound->qp && inbound->qp->rq.is_counted)
		efa_rq_hold_count(inbound->qp, inbound->header->flags & SRD_FLAG_ENDS_READ
						       ? EFA_OP_RDMA_READ
						       : EFA_OP_RDMA_WRITE);
	return SRD_OK;
}

static int deliver_write(const struct inbound_request *inbound, const struct rx_packet *rx_packet)
{
	struct efa_qp *qp = inbound->qp;
	struct path *path = inbound->peer->flow.path;
	const struct srd_rdma_header *rdma = &inbound->header->rdma;
	bool has_immediate = inbound->header->flags & SRD_FLAG_IMMEDIATE;
	bool completes = has_immediate && is_last_segment(rdma);
	bool takes_receive = completes && !qp->takes_unsolicited;
	struct iovec segment = { .iov_len = rdma->segment_length };
	struct efa_receive receive;
	enum srd_status status = check_rdma_access(inbound, EFA_CAP_RDMA_WRITE,
						   IBV_ACCESS_REMOTE_WRITE, &segment.iov_base);

	if (status != SRD_OK)
		return status;
	if (takes_receive && !efa_rq_peek(qp, &receive))
		return not_ready(inbound);
	if (segment.iov_len && !path->ops->place(path, rx_packet, &segment, 1))
		return SRD_NOT_PLACED;
	efa_count(qp->device, EFA_COUNT_WRITE_RECV_BYTES, segment.iov_len);
	if (completes)
		complete_receive(inbound, takes_receive ? &receive : NULL, rdma->length);
	if (has_immediate)
		return SRD_OK;
	link_count_one_sided_arrival(inbound->peer->link);
	/* Such a QP grants no early writes, since the device must run to count each one. */
	if (unlikely(qp->comp_cntrs[NIC_COUNTED_REMOTE_WRITE]))
		return count_write(inbound);
	if (unlikely(path->is_unattended) && rx_packet->payload && segment.iov_len)
		grant_next_writes(inbound);
	return SRD_OK;
}

int efa_deliver(struct srd_flow *flow, const struct srd_header *header,
		const struct rx_packet *rx_packet)
{
	struct inbound_request inbound = { .peer = efa_peer_of(flow), .header = header };
	int status = check_dest_qp(&inbound);

	if (unlikely(header->opcode == SRD_OP_END))
		return deliver_end(&inbound);
	if (likely(status == SRD_OK))
		status = header->opcode == SRD_OP_WRITE ? deliver_write(&inbound, rx_packet)
							: deliver_send(&inbound, rx_packet);
	if (unlikely(status > SRD_OK))
		efa_explain_refusal(inbound.peer, header, status, rx_packet->payload_length);
	return status;
}

enum srd_status efa_find_source(struct srd_flow *flow, const struct srd_header *header,
				void **source)
{
	struct inbound_request inbound = { .peer = efa_peer_of(flow), .header = header };
	enum srd_status status = check_dest_qp(&inbound);

	if (status == SRD_OK)
		status = check_rdma_access(&inbound, EFA_CAP_RDMA_READ, IBV_ACCESS_REMOTE_READ,
					   source);
	if (unlikely(status != SRD_OK)) {
		efa_explain_refusal(inbound.peer, header, status, 0);
		return status;
	}
	read_span_add(&inbound.qp->read_from, *source, header->rdma.segment_length);
	/* A read counts only once the initiator has its data: until then, it may be read again. */
	if (unlikely(inbound.qp->comp_cntrs[NIC_COUNTED_REMOTE_READ]) &&
	    is_last_segment(&header->rdma))
		return SRD_AWAITS_END;
	return SRD_OK;
}
