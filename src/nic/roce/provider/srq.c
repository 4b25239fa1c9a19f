/* Shared receive queues. */
#include <errno.h>
#include <stdlib.h>

#include "nic/roce/provider/provider.h"

struct roce_user_srq {
	struct ibv_srq base;
	struct roce_user_ring ring;
	uint32_t max_sge;
};

static struct roce_user_srq *to_roce_srq(struct ibv_srq *srq)
{
	return container_of(srq, struct roce_user_srq, base);
}

int roce_user_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr,
			 struct ibv_srq **created)
{
	struct roce_user_srq *srq = calloc(1, sizeof(*srq));
	struct roce_create_srq_reply reply = { 0 };
	int error = srq ? verbsim_cmd_create_srq(pd, attr, &srq->base,
						 &(struct driver_data){ WITH_REPLY(reply) })
			: -ENOMEM;

	if (error) {
		free(srq);
		return error;
	}
	core_pd_count_queue(pd, 1);
	srq->max_sge = attr->attr.max_sge;
	error = roce_map_ring(pd->context, reply.ring, &srq->ring);
	if (error)
		roce_user_destroy_srq(&srq->base);
	else
		*created = &srq->base;
	return error;
}

int roce_user_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	struct roce_user_ring *ring = &to_roce_srq(srq)->ring;
	struct roce_map_record record = { 0 };
	struct roce_modify_srq_request request = { (uintptr_t)&record };
	int error;

	queue_lock(&ring->lock);
	error = verbsim_cmd_modify_srq(srq, attr, mask,
				       &(struct driver_data){ WITH_REQUEST(request) });
	if (!error && (mask & IBV_SRQ_MAX_WR))
		error = roce_map_ring(srq->context, record, ring);
	queue_unlock(&ring->lock);
	return error;
}

int roce_user_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return roce_post_receives(&to_roce_srq(srq)->ring, to_roce_srq(srq)->max_sge, wr, bad);
}

int roce_user_destroy_srq(struct ibv_srq *srq)
{
	int error = verbsim_cmd_destroy_srq(srq);

	if (error)
		return error;
	core_pd_count_queue(srq->pd, -1);
	verbsim_cmd_unmap(&to_roce_srq(srq)->ring.memory);
	free(to_roce_srq(srq));
	return 0;
}
