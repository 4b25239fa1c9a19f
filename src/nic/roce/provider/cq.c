/* Completion queues, plain and extended. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "nic/roce/provider/provider.h"
#include "util/clock.h"
#include "util/log.h"
#include "verbs/doorbell_calls.h"

enum {
	TIMESTAMP_FIELDS =
		IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
	KNOWN_ATTRIBUTES = IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD,
};

struct roce_user_cq {
	union {
		struct ibv_cq base;
		struct ibv_cq_ex ex;
	};
	struct roce_user_ring ring;
	struct core_pd *parent;  /* may be NULL */
	struct roce_cqe current; /* of an extended poll */
};

static struct roce_user_cq *to_roce_cq(void *cq)
{
	return cq;
}

/* With the ring's lock. Copies `size` bytes of each CQE, and returns how many there were. */
static inline int take(struct roce_user_ring *ring, int limit, void *to, size_t size)
{
	uint32_t producer = atomic_load_explicit(&ring->shared->producer, memory_order_acquire);
	uint32_t index = atomic_load_explicit(&ring->shared->consumer, memory_order_relaxed);
	int count = 0;

	if (index == producer)
		return 0;
	for (; count < limit && index != producer; count++, index = roce_next(ring, index))
		to = mempcpy(to, roce_slot(ring, index), size);
	atomic_store_explicit(&ring->shared->consumer, index, memory_order_release);
	return count;
}

static inline int poll_ring(struct roce_user_ring *ring, int limit, struct ibv_wc *wcs)
{
	int count;

	queue_lock(&ring->lock);
	count = take(ring, limit, wcs, sizeof(*wcs));
	queue_unlock(&ring->lock);
	return count;
}

int roce_user_poll_cq(struct ibv_cq *cq, int limit, struct ibv_wc *wcs)
{
	struct roce_user_ring *ring = &to_roce_cq(cq)->ring;
	int count = poll_ring(ring, limit, wcs);

	return count == 0 && verbsim_drive(cq->handle) ? poll_ring(ring, limit, wcs) : count;
}

static int next_poll(struct ibv_cq_ex *ex)
{
	struct roce_user_cq *cq = to_roce_cq(ex);

	if (!take(&cq->ring, 1, &cq->current, sizeof(cq->current)))
		return ENOENT;
	ex->wr_id = cq->current.wc.wr_id;
	ex->status = cq->current.wc.status;
	return 0;
}

/* Keeps the lock only if it finds a completion. */
static int try_start_poll(struct ibv_cq_ex *ex)
{
	int status;

	queue_lock(&to_roce_cq(ex)->ring.lock);
	status = next_poll(ex);
	if (status)
		queue_unlock(&to_roce_cq(ex)->ring.lock);
	return status;
}

static int start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	int status = attr && attr->comp_mask ? EINVAL : try_start_poll(ex);

	return status == ENOENT && verbsim_drive(ex->handle) ? try_start_poll(ex) : status;
}

static void end_poll(struct ibv_cq_ex *ex)
{
	queue_unlock(&to_roce_cq(ex)->ring.lock);
}

#define DEFINE_READER(type, name, member)                                                          \
	static type read_##name(struct ibv_cq_ex *ex)                                              \
	{                                                                                          \
		return to_roce_cq(ex)->current.member;                                             \
	}

DEFINE_READER(enum ibv_wc_opcode, opcode, wc.opcode)
DEFINE_READER(uint32_t, vendor_err, wc.vendor_err)
DEFINE_READER(uint32_t, byte_len, wc.byte_len)
DEFINE_READER(__be32, imm_data, wc.imm_data)
DEFINE_READER(uint32_t, qp_num, wc.qp_num)
DEFINE_READER(uint32_t, src_qp, wc.src_qp)
DEFINE_READER(unsigned, wc_flags, wc.wc_flags)
DEFINE_READER(uint32_t, slid, wc.slid)
DEFINE_READER(uint8_t, sl, wc.sl)
DEFINE_READER(uint8_t, dlid_path_bits, wc.dlid_path_bits)
DEFINE_READER(uint64_t, completion_ts, timestamp)

static uint64_t read_completion_wallclock_ns(struct ibv_cq_ex *ex)
{
	struct timespec day;

	clock_gettime(CLOCK_REALTIME, &day);
	return (uint64_t)day.tv_sec * NS_PER_S + (uint64_t)day.tv_nsec -
	       (clock_now_ns() - read_completion_ts(ex));
}

static void set_readers(struct ibv_cq_ex *ex)
{
	ex->start_poll = start_poll;
	ex->next_poll = next_poll;
	ex->end_poll = end_poll;
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_vendor_err;
	ex->read_byte_len = read_byte_len;
	ex->read_imm_data = read_imm_data;
	ex->read_qp_num = read_qp_num;
	ex->read_src_qp = read_src_qp;
	ex->read_wc_flags = read_wc_flags;
	ex->read_slid = read_slid;
	ex->read_sl = read_sl;
	ex->read_dlid_path_bits = read_dlid_path_bits;
	ex->read_completion_ts = read_completion_ts;
	ex->read_completion_wallclock_ns = read_completion_wallclock_ns;
	verbsim_wrap_cq(ibv_cq_ex_to_cq(ex), true);
}

static uint32_t flags_of(const struct ibv_cq_init_attr_ex *attr)
{
	return attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS ? attr->flags : 0;
}

static int check_creation(const struct ibv_cq_init_attr_ex *attr)
{
	uint64_t lacking = attr->wc_flags & ~(uint64_t)(IBV_WC_STANDARD_FLAGS | TIMESTAMP_FIELDS);

	if (attr->comp_mask & ~KNOWN_ATTRIBUTES)
		return refuse(EINVAL, "a CQ's comp_mask has the unknown bits %#x",
			      attr->comp_mask & ~KNOWN_ATTRIBUTES);
	if (lacking)
		return refuse(EOPNOTSUPP, "roce's completions lack the wc_flags %#" PRIx64,
			      lacking);
	if (flags_of(attr) & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED)
		return refuse(EOPNOTSUPP, "a CQ's flags are %#x, but roce has only SINGLE_THREADED",
			      attr->flags);
	if ((attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) &&
	    !(attr->parent_domain && to_core_pd(attr->parent_domain)->wrapped))
		return refuse(EINVAL,
			      "a CQ's parent_domain must be from ibv_alloc_parent_domain()");
	return 0;
}

int roce_user_create_cq(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
			struct ibv_cq_ex **created)
{
	struct roce_map_record record = { 0 };
	int error = check_creation(attr);
	struct roce_user_cq *cq = error ? NULL : calloc(1, sizeof(*cq));

	if (!error)
		error = cq ? verbsim_cmd_create_cq(context, attr, &cq->base,
						   &(struct driver_data){ WITH_REPLY(record) })
			   : -ENOMEM;
	if (error) {
		free(cq);
		return error;
	}
	if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) {
		cq->parent = to_core_pd(attr->parent_domain);
		cq->parent->users++;
	}
	cq->ring.lock.unshared = flags_of(attr) || (cq->parent && cq->parent->td);
	error = roce_map_ring(context, record, &cq->ring);
	if (error) {
		roce_user_destroy_cq(&cq->base);
		return error;
	}
	set_readers(&cq->ex);
	*created = &cq->ex;
	return 0;
}

int roce_user_resize_cq(struct ibv_cq *cq, int depth)
{
	struct roce_user_ring *ring = &to_roce_cq(cq)->ring;
	struct roce_map_record record = { 0 };
	int error;

	queue_lock(&ring->lock);
	error = verbsim_cmd_resize_cq(cq, depth, &(struct driver_data){ WITH_REPLY(record) });
	if (!error)
		error = roce_map_ring(cq->context, record, ring);
	queue_unlock(&ring->lock);
	return error;
}

/* The device owns the slots from the producer on, so the CQEs that stay move towards it. */
void roce_remove_completions(struct ibv_cq *cq, uint32_t qpn)
{
	struct roce_user_ring *ring = &to_roce_cq(cq)->ring;
	uint32_t oldest, index, kept;

	queue_lock(&ring->lock);
	oldest = atomic_load_explicit(&ring->shared->consumer, memory_order_relaxed);
	kept = atomic_load_explicit(&ring->shared->producer, memory_order_acquire);
	for (index = kept; index != oldest;) {
		const struct roce_cqe *cqe;

		index = roce_previous(ring, index);
		cqe = roce_slot(ring, index);
		if (cqe->wc.qp_num == qpn)
			continue;
		kept = roce_previous(ring, kept);
		memmove(roce_slot(ring, kept), cqe, sizeof(*cqe));
	}
	atomic_store_explicit(&ring->shared->consumer, kept, memory_order_release);
	queue_unlock(&ring->lock);
}

int roce_user_destroy_cq(struct ibv_cq *cq)
{
	int error = verbsim_cmd_destroy_cq(cq);

	if (error)
		return error;
	if (to_roce_cq(cq)->parent)
		to_roce_cq(cq)->parent->users--;
	verbsim_cmd_unmap(&to_roce_cq(cq)->ring.memory);
	free(to_roce_cq(cq));
	return 0;
}
