/* Shared receive queues. */
#include <stdlib.h>

#include "nic/hfi1/provider/provider.h"

struct hfi1_user_srq {
	struct ibv_srq base;
	struct hfi1_user_ring ring;
};

static struct hfi1_user_ring *ring_of(struct ibv_srq *srq)
{
	return &container_of(srq, struct hfi1_user_srq, base)->ring;
}

int hfi1_user_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr,
			 struct ibv_srq **created)
{
	struct hfi1_user_srq *srq = calloc(1, sizeof(*srq));
	struct hfi1_ring_reply reply = { 0 };
	struct driver_data driver = { WITH_REPLY(reply) };
	int error = srq ? verbsim_cmd_create_srq(pd, attr, &srq->base, &driver) : -ENOMEM;

	if (error) {
		free(srq);
		return error;
	}
	error = hfi1_map_ring(pd->context, reply.key,
			      hfi1_receive_ring(attr->attr.max_wr, attr->attr.max_sge), &srq->ring);
	if (error)
		hfi1_user_destroy_srq(&srq->base);
	else
		*created = &srq->base;
	return error;
}

int hfi1_user_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	struct hfi1_user_ring *ring = ring_of(srq);
	uint64_t key = 0;
	struct hfi1_srq_request request = { .key_address = (uintptr_t)&key };
	struct driver_data driver = { WITH_REQUEST(request) };
	int error;

	lock_acquire(&ring->lock);
	error = verbsim_cmd_modify_srq(srq, attr, mask, &driver);
	if (!error && (mask & IBV_SRQ_MAX_WR))
		error = hfi1_map_ring(srq->context, key,
				      hfi1_receive_ring(attr->max_wr, hfi1_ring_sges(&ring->view)),
				      ring);
	lock_release(&ring->lock);
	return error;
}

int hfi1_user_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	return hfi1_post_receives(ring_of(srq), wr, bad);
}

int hfi1_user_destroy_srq(struct ibv_srq *srq)
{
	int error = verbsim_cmd_destroy_srq(srq);

	if (error)
		return error;
	verbsim_cmd_unmap(&ring_of(srq)->memory);
	free(container_of(srq, struct hfi1_user_srq, base));
	return 0;
}
