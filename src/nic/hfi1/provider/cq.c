/* Completion queues. */
#include <stdlib.h>

#include "nic/hfi1/provider/provider.h"
#include "verbs/doorbell_calls.h"

struct hfi1_user_cq {
	union {
		struct ibv_cq base;
		struct ibv_cq_ex ex; /* only the part that overlaps `base` is filled in */
	};
	struct hfi1_user_ring ring;
};

static struct hfi1_user_ring *ring_of(struct ibv_cq *cq)
{
	return &container_of(cq, struct hfi1_user_cq, base)->ring;
}

static int map_ring(struct ibv_cq *cq, struct hfi1_ring_reply reply)
{
	return hfi1_map_ring(cq->context, reply.key, hfi1_completion_ring(cq->cqe), ring_of(cq));
}

int hfi1_user_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
			struct ibv_cq_ex **created)
{
	struct hfi1_user_cq *cq = calloc(1, sizeof(*cq));
	struct hfi1_ring_reply reply = { 0 };
	struct driver_data driver = { WITH_REPLY(reply) };
	int error = cq ? verbsim_cmd_create_cq(context, attr, &cq->base, &driver) : -ENOMEM;

	if (error) {
		free(cq);
		return error;
	}
	error = map_ring(&cq->base, reply);
	if (error)
		hfi1_user_destroy_cq(&cq->base);
	else
		*created = &cq->ex;
	return error;
}

int hfi1_user_resize_cq(struct ibv_cq *cq, int depth)
{
	struct hfi1_ring_reply reply = { 0 };
	struct driver_data driver = { WITH_REPLY(reply) };
	int error;

	lock_acquire(&ring_of(cq)->lock);
	error = verbsim_cmd_resize_cq(cq, depth, &driver);
	if (!error)
		error = map_ring(cq, reply);
	lock_release(&ring_of(cq)->lock);
	return error;
}

static inline int take(struct hfi1_user_ring *ring, int limit, struct ibv_wc *wcs)
{
	int count;

	lock_acquire(&ring->lock);
	count = hfi1_ring_poll(&ring->view, limit, wcs);
	lock_release(&ring->lock);
	return count;
}

int hfi1_user_poll_cq(struct ibv_cq *cq, int limit, struct ibv_wc *wcs)
{
	int count = take(ring_of(cq), limit, wcs);

	return count == 0 && verbsim_drive(cq->handle) ? take(ring_of(cq), limit, wcs) : count;
}

int hfi1_user_destroy_cq(struct ibv_cq *cq)
{
	int error = verbsim_cmd_destroy_cq(cq);

	if (error)
		return error;
	verbsim_cmd_unmap(&ring_of(cq)->memory);
	free(container_of(cq, struct hfi1_user_cq, base));
	return 0;
}
