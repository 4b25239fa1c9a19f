/* Queue pairs. */
#include <stdlib.h>

#include "nic/hfi1/provider/provider.h"
#include "util/log.h"
#include "verbs/doorbell_calls.h"

struct hfi1_user_qp {
	struct core_qp core;
	struct hfi1_user_ring receives; /* unused if the QP has an SRQ */
};

static struct hfi1_user_qp *to_hfi1_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct hfi1_user_qp, core.base);
}

int hfi1_user_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
			struct ibv_qp **created)
{
	struct hfi1_ring_reply reply = { 0 };
	struct driver_data driver = { WITH_REPLY(reply) };
	struct hfi1_user_qp *qp;
	int error;

	if (!attr->send_cq || !attr->recv_cq)
		return refuse(EINVAL, "a QP needs both a send CQ and a receive CQ");
	qp = calloc(1, sizeof(*qp));
	error = qp ? verbsim_cmd_create_qp(attr, &qp->core.base, &driver) : -ENOMEM;
	if (error) {
		free(qp);
		return error;
	}
	if (!attr->srq)
		error = hfi1_map_ring(
			context, reply.key,
			hfi1_receive_ring(attr->cap.max_recv_wr, attr->cap.max_recv_sge),
			&qp->receives);
	if (error)
		hfi1_user_destroy_qp(&qp->core.base);
	else
		*created = &qp->core.base;
	return error;
}

int hfi1_user_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	return verbsim_post_send(qp->handle, wr, bad);
}

int hfi1_user_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct hfi1_user_ring *ring = &to_hfi1_qp(qp)->receives;
	int status;

	if (unlikely(qp->srq)) {
		if (bad)
			*bad = wr;
		return -refuse(EINVAL, "QP %u takes its receives from an SRQ; post them there",
			       qp->qp_num);
	}
	status = hfi1_post_receives(ring, wr, bad);
	/* Reading the flag with a read-modify-write orders the read after the post. */
	if (unlikely(atomic_fetch_add(hfi1_ring_flush_flag(&ring->view), 0)))
		verbsim_sq_doorbell(qp->handle);
	return status;
}

int hfi1_user_destroy_qp(struct ibv_qp *qp)
{
	int error = verbsim_cmd_destroy_qp(qp);

	if (error)
		return error;
	verbsim_cmd_unmap(&to_hfi1_qp(qp)->receives.memory);
	free(to_hfi1_qp(qp));
	return 0;
}
