/* Making, arming and destroying CQs. */
#include "nic/mana/provider/cq.h"

#include <stdlib.h>

#include "verbs/doorbell_calls.h"

/* How far the head may get ahead of the last doorbell before the wrapping index is ambiguous. */
static uint32_t full_credit(const struct mana_user_cq *cq)
{
	return cq->depth * (MANA_CQ_LAPS / 2);
}

static bool has_lent_buffer(const struct mana_user_cq *cq)
{
	return cq->allocators.alloc != NULL;
}

/* A CQ in the program's own buffer asks the kernel for just the program's depth. */
static int alloc_entries(struct mana_user_cq *cq, const struct manadv_ctx_allocators *allocators,
			 uint32_t depth)
{
	uint32_t size;
	int error = mana_buffer_size("cqe", depth, sizeof(struct mana_cqe), &size);

	if (error)
		return error;
	if (!allocators->alloc || !allocators->free) {
		cq->requested_depth = size / sizeof(struct mana_cqe);
		return mana_buffer_alloc(&cq->buffer, size);
	}
	cq->allocators = *allocators;
	cq->requested_depth = depth;
	cq->buffer = (struct device_memory){ allocators->alloc(size, allocators->data), size };
	return cq->buffer.start ? 0 : -ENOMEM;
}

static void free_cq(struct mana_user_cq *cq)
{
	if (!has_lent_buffer(cq))
		verbsim_cmd_unmap(&cq->buffer);
	else if (cq->buffer.start)
		cq->allocators.free(cq->buffer.start, cq->allocators.data);
	free(cq);
}

static int create_in_kernel(struct mana_user_cq *cq, struct ibv_context *context,
			    struct ibv_cq_init_attr_ex attr)
{
	struct mana_cq_request request = {
		.buffer = (uintptr_t)cq->buffer.start,
		.comp_mask = has_lent_buffer(cq) ? 0 : MANA_CQ_RNIC,
	};
	struct mana_cq_reply reply = { .id = MANA_CQ_NO_ID };
	struct driver_data driver = { WITH_REQUEST(request), WITH_REPLY(reply) };
	int error;

	attr.cqe = cq->requested_depth;
	error = verbsim_cmd_create_cq(context, &attr, &cq->base, &driver);
	cq->id = reply.id;
	return error;
}

int mana_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
		   struct ibv_cq_ex **result)
{
	struct mana_user_cq *cq = calloc(1, sizeof(*cq));
	int error;

	if (!cq)
		return -ENOMEM;
	error = alloc_entries(cq, &to_mana_context(context)->allocators, attr->cqe);
	if (!error)
		error = create_in_kernel(cq, context, *attr);
	if (error) {
		free_cq(cq);
		return error;
	}
	cq->depth = cq->buffer.size / sizeof(struct mana_cqe);
	cq->head = cq->depth;
	cq->credit = full_credit(cq) - 1;
	list_init(&cq->flushing_sends);
	list_init(&cq->flushing_receives);
	*result = &cq->ex;
	return 0;
}

int mana_destroy_cq(struct ibv_cq *base)
{
	int error = verbsim_cmd_destroy_cq(base);

	if (!error)
		free_cq(to_mana_cq(base));
	return error;
}

/* The index for the CQ doorbell. It equals the head when the credit is full. */
static uint64_t doorbell_index(const struct mana_user_cq *cq)
{
	return cq->head + cq->credit - full_credit(cq);
}

static void ring(struct mana_user_cq *cq, uint32_t credit, bool arms)
{
	cq->credit = credit;
	mana_ring_cq(mana_doorbells_of(cq->base.context), cq->id,
		     doorbell_index(cq) & (cq->depth * MANA_CQ_LAPS - 1), arms);
}

void mana_cq_renew_credit(struct mana_user_cq *cq)
{
	ring(cq, full_credit(cq) - 1, false);
}

/*
 * Each arming must name a later entry than the previous one, but none beyond those written. If the
 * entry that the previous arming named is not written yet, the CQ is still armed.
 */
static void arm(struct mana_user_cq *cq)
{
	if (cq->credit < full_credit(cq))
		ring(cq, full_credit(cq), true);
	else if (mana_cq_writes_at(cq, doorbell_index(cq)) == 1)
		ring(cq, cq->credit + 1, true);
}

/* Unlike other providers, libmana returns a negative errno here. */
int mana_arm_cq(struct ibv_cq *base, int solicited_only)
{
	struct mana_user_cq *cq = to_mana_cq(base);

	if (solicited_only)
		return refuse(EOPNOTSUPP, "MANA cannot arm a CQ for solicited completions only");
	if (cq->id == MANA_CQ_NO_ID)
		return refuse(EINVAL, "an Ethernet CQ cannot be armed until a QP uses it");
	lock_acquire(&cq->lock);
	arm(cq);
	lock_release(&cq->lock);
	verbsim_cq_armed(base->handle);
	return 0;
}
