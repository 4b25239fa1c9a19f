/* Shared by the POST_SEND command and verbsim_post_send(). Needs the engine's lock. */
#pragma once

#include <errno.h>

#include "kernel/uverbs/object.h"

/* The driver must have post_send(). `ah_handle` is used only on a UD QP. Returns 0 or -errno. */
static inline int post_send_request(const struct object *qp, const struct ibv_send_wr *wr,
				    uint32_t ah_handle)
{
	const struct object *ah;

	if (qp->qp->type != IBV_QPT_UD)
		return qp->driver->post_send(qp->qp, wr, NULL);
	ah = object_find(qp->context, &ah_type, ah_handle);
	return ah ? qp->driver->post_send(qp->qp, wr, ah->ah) : -EINVAL;
}
