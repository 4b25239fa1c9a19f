/* What ibv_post_send() and ibv_wr_*() share. Those that return an int give 0 or -errno. */
#pragma once

#include <errno.h>
#include <string.h>

#include "nic/roce/provider/provider.h"
#include "util/log.h"

static inline int roce_check_may_send(const struct ibv_qp *qp)
{
	if (unlikely(qp->state < IBV_QPS_RTS))
		return refuse(EINVAL, "QP %u takes no sends before RTS", qp->qp_num);
	return 0;
}

/* `full_error` and `size_error` differ between the two interfaces. */
static inline int roce_check_room(const struct roce_user_qp *qp, uint32_t index, int full_error)
{
	if (unlikely(roce_is_full(&qp->sends, index)))
		return refuse(full_error,
			      "the send queue is full, with %u requests; a slot comes back only "
			      "when a later request's signalled completion does",
			      qp->cap.max_send_wr);
	return 0;
}

static inline int roce_set_sges(const struct roce_user_qp *qp, struct roce_send_wqe *wqe,
				const struct ibv_sge *sges, size_t count, int size_error)
{
	if (unlikely(count > qp->cap.max_send_sge))
		return refuse(size_error, "a send has %zu SGEs, but max_send_sge is %u", count,
			      qp->cap.max_send_sge);
	wqe->buffers.sge_count = (uint32_t)count;
	for (size_t i = 0; i < count; i++)
		wqe->buffers.sges[i] = sges[i];
	return 0;
}

static inline int roce_add_inline_data(const struct roce_user_qp *qp, struct roce_send_wqe *wqe,
				       const void *bytes, size_t length, int size_error)
{
	uint32_t used = wqe->buffers.length;

	if (unlikely(length > qp->cap.max_inline_data - used))
		return refuse(size_error,
			      "a send has %zu inline bytes or more, but max_inline_data is %u",
			      used + length, qp->cap.max_inline_data);
	if (length)
		memcpy((uint8_t *)wqe->buffers.sges + used, bytes, length);
	wqe->buffers.length = used + (uint32_t)length;
	return 0;
}

static inline void roce_begin_wqe(struct roce_send_wqe *wqe, uint64_t wr_id, uint32_t opcode,
				  uint32_t flags)
{
	wqe->request.wr_id = wr_id;
	wqe->request.opcode = opcode;
	wqe->request.flags = flags;
	wqe->buffers.length = 0;
	wqe->buffers.sge_count = 0;
}

static inline void roce_set_datagram_address(struct roce_send_wqe *wqe, const struct ibv_ah *ah,
					     uint32_t qpn, uint32_t qkey)
{
	wqe->request.ud.qpn = qpn;
	wqe->request.ud.qkey = qkey;
	wqe->request.ud.ah_number =
		ah ? ((const struct roce_create_ah_reply *)ah_driver_reply(ah))->number : 0;
}

static inline void roce_set_bind(struct roce_send_wqe *wqe, const struct ibv_mw *mw,
				 uint32_t new_key, const struct ibv_mw_bind_info *info)
{
	wqe->request.bind.address = info->addr;
	wqe->request.bind.length = info->length;
	wqe->request.bind.lkey = info->mr ? info->mr->lkey : 0;
	wqe->request.bind.window_key = mw->rkey;
	wqe->request.bind.new_key = new_key;
	wqe->request.bind.access = info->mw_access_flags;
}
