/* Translates the device's requests and statuses into the checker's terms. */
#include <arpa/inet.h>

#include "check/work.h"
#include "nic/efa/abi.h"
#include "nic/efa/device/device.h"
#include "util/user_error.h"

const uint8_t efa_send_outcomes[] = {
	[EFA_STATUS_OK] = CHECK_DONE,
	[EFA_STATUS_FLUSHED] = CHECK_FLUSHED,
	[EFA_STATUS_LOCAL_QP_INTERNAL_ERROR] = CHECK_FLUSHED,
	[EFA_STATUS_LOCAL_UNSUPPORTED_OP] = CHECK_BAD_REQUEST,
	[EFA_STATUS_LOCAL_INVALID_AH] = CHECK_BAD_AH,
	[EFA_STATUS_LOCAL_INVALID_LKEY] = CHECK_BAD_BUFFER,
	[EFA_STATUS_LOCAL_BAD_LENGTH] = CHECK_BAD_LENGTH,
	[EFA_STATUS_REMOTE_BAD_ADDRESS] = CHECK_REMOTE_ACCESS,
	[EFA_STATUS_REMOTE_ABORT] = CHECK_PEER_FAILED,
	[EFA_STATUS_REMOTE_BAD_DEST_QPN] = CHECK_NO_SUCH_QP,
	[EFA_STATUS_REMOTE_RNR] = CHECK_NO_RECEIVE,
	[EFA_STATUS_REMOTE_BAD_LENGTH] = CHECK_RECEIVE_TOO_SHORT,
	[EFA_STATUS_REMOTE_BAD_STATUS] = CHECK_PEER_FAILED,
	[EFA_STATUS_LOCAL_UNRESPONSIVE_REMOTE] = CHECK_PEER_SILENT,
	[EFA_STATUS_REMOTE_UNKNOWN_PEER] = CHECK_MISSING_AH,
	[EFA_STATUS_LOCAL_UNREACHABLE_REMOTE] = CHECK_PEER_SILENT,
	[EFA_STATUS_REMOTE_FEATURE_MISMATCH] = CHECK_FEATURE_MISMATCH,
};

static enum ib_operation operation_of(const struct efa_wqe *wqe)
{
	bool has_immediate = wqe->header.ctrl1 & EFA_WQE_CTRL1_HAS_IMM;

	switch (wqe->header.ctrl1 & EFA_WQE_CTRL1_OP) {
	case EFA_OP_RDMA_READ:
		return IB_READ;
	case EFA_OP_RDMA_WRITE:
		return has_immediate ? IB_WRITE_WITH_IMM : IB_WRITE;
	default:
		return has_immediate ? IB_SEND_WITH_IMM : IB_SEND;
	}
}

void efa_describe_wqe(const struct nic_qp *qp, const struct nic_request *begun,
		      bool is_made_to_fail)
{
	const struct efa_work *work = begun->token;
	struct ib_sge sges[EFA_WQE_SEND_SGES];
	struct check_request request = { .token = work,
					 .buffers.sges = sges,
					 .is_made_to_fail = is_made_to_fail };
	const struct efa_buffer_desc *descs;
	struct efa_wqe wqe = { 0 };
	unsigned limit;

	memcpy(&wqe, begun->wqe, work->qp->wqe_size);
	request.operation = operation_of(&wqe);
	request.is_malformed = work->op > EFA_OP_RDMA_WRITE;
	request.peer_qpn = wqe.header.dest_qp_num;
	request.is_signaled = wqe.header.ctrl2 & EFA_WQE_CTRL2_COMP_REQ;
	request.is_seen_unpolled =
		work->qp->comp_cntrs[efa_counted_op(work->op)] || work->qp->sq.cq->buffer;
	request.is_inline = wqe.header.ctrl1 & EFA_WQE_CTRL1_INLINE;
	request.remote_address = wqe.rdma.remote.address;
	request.rkey = wqe.rdma.remote.key;
	descs = request.operation < IB_WRITE ? wqe.sges : &wqe.rdma.local;
	limit = request.operation < IB_WRITE ? EFA_WQE_SEND_SGES : EFA_WQE_RDMA_SGES;
	if (request.is_inline)
		request.length = wqe.header.length;
	else
		request.buffers.count = MIN_OF(wqe.header.length, limit);
	for (unsigned i = 0; i < request.buffers.count; i++) {
		sges[i] = (struct ib_sge){ descs[i].address, descs[i].length,
					   descs[i].key & EFA_LKEY_MASK };
		request.length += descs[i].length;
	}
	if (work->qp->slot_marks)
		efa_batch_note_fetched(work->qp, begun->wqe);
	check_request_begun(qp->check, &request);
}

void efa_explain_receive(const struct efa_qp *qp, const struct efa_receive *receive)
{
	struct ib_sge sges[EFA_MAX_RQ_SGE];

	for (unsigned i = 0; i < receive->count; i++) {
		const struct efa_rx_desc *desc = &receive->descs[i];

		sges[i] = (struct ib_sge){ desc->address, desc->length,
					   desc->lkey_ctrl & EFA_LKEY_MASK };
	}
	check_receive_taken(qp->base.check, (struct ib_sge_list){ sges, receive->count });
}

static void explain_bad_dest_qp(const struct efa_qp *qp, const struct srd_header *header,
				struct user_error *detail)
{
	if (qp->state < IBV_QPS_RTR || qp->state == IBV_QPS_ERR)
		refuse_input(detail, "the QP is %s",
			     qp->state == IBV_QPS_ERR ? "in error" : "not yet in RTR");
	else if (qp->qkey != header->qkey)
		refuse_input(detail, "it has Q_Key %#x, and the QP has %#x", header->qkey,
			     qp->qkey);
	else
		refuse_input(detail, "one QP is SRD, and the other UD");
}

static void explain_mismatch(const struct efa_qp *qp, const struct srd_header *header,
			     struct user_error *detail)
{
	bool is_read = header->opcode == SRD_OP_READ;

	if (!(qp->device->profile.caps & (is_read ? EFA_CAP_RDMA_READ : EFA_CAP_RDMA_WRITE)))
		refuse_input(detail, "its adapter has no RDMA %s", is_read ? "read" : "write");
	else
		refuse_input(detail, "only %s QP has EFADV_QP_FLAGS_UNSOLICITED_WRITE_RECV",
			     qp->takes_unsolicited ? "this" : "the initiator's");
}

void efa_explain_refusal(const struct efa_peer *peer, const struct srd_header *header,
			 enum srd_status status, uint32_t length)
{
	const struct efa_qp *qp =
		id_table_find(&peer->device->qps, efa_qp_id(peer->device, header->dest_qpn));
	bool is_rdma = header->opcode == SRD_OP_WRITE || header->opcode == SRD_OP_READ;
	struct check_arrival arrival = { .peer_qpn = header->src_qpn };
	char gid[INET6_ADDRSTRLEN];
	struct user_error detail = { "" };

	/*
	 * SRD retries after an RNR, so only the initiator knows whether the request finally fails.
	 */
	if (!qp || !qp->base.check || status == SRD_AWAITS_END ||
	    qp->base.qpn != header->dest_qpn || (status == SRD_RNR && qp->is_srd))
		return;
	switch (status) {
	case SRD_BAD_DEST_QPN:
		arrival.outcome = CHECK_NO_SUCH_QP;
		explain_bad_dest_qp(qp, header, &detail);
		break;
	case SRD_UNKNOWN_PEER:
		arrival.outcome = CHECK_MISSING_AH;
		refuse_input(&detail, "its GID is %s",
			     inet_ntop(AF_INET6, peer->host->address.bytes, gid, sizeof(gid)));
		break;
	case SRD_BAD_ADDRESS:
		arrival.outcome = is_rdma ? CHECK_REMOTE_ACCESS : CHECK_BAD_BUFFER;
		break;
	case SRD_BAD_LENGTH:
		arrival.outcome = CHECK_RECEIVE_TOO_SHORT;
		arrival.length = length + (qp->is_srd ? 0 : EFA_UD_PAYLOAD_OFFSET);
		break;
	case SRD_RNR:
		arrival.outcome = CHECK_NO_RECEIVE;
		break;
	default:
		arrival.outcome = CHECK_FEATURE_MISMATCH;
		explain_mismatch(qp, header, &detail);
	}
	arrival.detail = detail.text[0] ? detail.text : NULL;
	check_arrival_failed(qp->base.check, &arrival);
}
