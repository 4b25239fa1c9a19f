/* The ring handling that CQs, receive queues and SRQs share. */
#include <sys/mman.h>

#include "nic/hfi1/provider/provider.h"

int hfi1_map_ring(struct ibv_context *context, uint64_t key, struct hfi1_ring_view shape,
		  struct hfi1_user_ring *ring)
{
	static struct hfi1_ring nothing;
	int error;

	verbsim_cmd_unmap(&ring->memory);
	ring->memory.start = NULL;
	error = verbsim_cmd_map(context, key, hfi1_ring_size(&shape), PROT_READ | PROT_WRITE,
				&ring->memory);
	ring->view = shape;
	ring->view.shared = error ? &nothing : ring->memory.start;
	if (error)
		ring->view.slots = 1;
	return error;
}

int hfi1_post_receives(struct hfi1_user_ring *ring, struct ibv_recv_wr *wr,
		       struct ibv_recv_wr **bad)
{
	int error = 0;

	lock_acquire(&ring->lock);
	for (; wr; wr = wr->next) {
		error = hfi1_ring_post_receive(&ring->view, wr);
		if (unlikely(error))
			break;
	}
	lock_release(&ring->lock);
	if (unlikely(error) && bad)
		*bad = wr;
	return -error;
}
