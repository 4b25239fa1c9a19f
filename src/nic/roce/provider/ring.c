#include "nic/roce/provider/ring.h"

#include <errno.h>
#include <sys/mman.h>

#include "util/log.h"

int roce_map_ring(struct ibv_context *context, struct roce_map_record record,
		  struct roce_user_ring *ring)
{
	static struct roce_ring nothing;
	int error;

	verbsim_cmd_unmap(&ring->memory);
	ring->memory.start = NULL;
	error = verbsim_cmd_map(context, record.offset, record.size, PROT_READ | PROT_WRITE,
				&ring->memory);
	ring->shared = error ? &nothing : ring->memory.start;
	ring->slot_shift = ring->shared->slot_shift;
	ring->index_mask = ring->shared->index_mask;
	return error;
}

static inline int write_receive(const struct roce_user_ring *ring, uint32_t index, uint32_t max_sge,
				const struct ibv_recv_wr *wr)
{
	struct roce_receive_wqe *wqe = roce_slot(ring, index);

	if (unlikely(roce_is_full(ring, index)))
		return refuse(ENOMEM, "the receive queue is full, with %u receives",
			      ring->index_mask);
	if (unlikely((uint32_t)wr->num_sge > max_sge))
		return refuse(EINVAL, "a receive has %d SGEs, but the queue was made for %u",
			      wr->num_sge, max_sge);
	wqe->wr_id = wr->wr_id;
	wqe->buffers.sge_count = wr->num_sge;
	for (int i = 0; i < wr->num_sge; i++)
		wqe->buffers.sges[i] = wr->sg_list[i];
	return 0;
}

int roce_post_receives(struct roce_user_ring *ring, uint32_t max_sge, struct ibv_recv_wr *wr,
		       struct ibv_recv_wr **bad)
{
	uint32_t index;
	int error = 0;

	queue_lock(&ring->lock);
	for (index = roce_producer(ring); wr; wr = wr->next, index = roce_next(ring, index)) {
		error = write_receive(ring, index, max_sge, wr);
		if (unlikely(error))
			break;
	}
	roce_produce(ring, index);
	queue_unlock(&ring->lock);
	if (unlikely(error) && bad)
		*bad = wr;
	return -error;
}
