#include "kernel/doorbell.h"

#include <errno.h>

#include "check/queues.h"
#include "engine/shards.h"
#include "kernel/faults/calls.h"
#include "kernel/process.h"
#include "kernel/uverbs/object.h"
#include "kernel/uverbs/post.h"

static_assert((int)VERBSIM_REPORTS_POSTS == (int)NIC_REPORTS_POSTS &&
		      (int)VERBSIM_REPORTS_ARMS == (int)NIC_REPORTS_ARMS &&
		      (int)VERBSIM_REPORTS_RECEIVES == (int)NIC_REPORTS_RECEIVES,
	      "a promise is passed on as it is");

static atomic_bool has_exposed_queues;

bool verbsim_context_reports(int command_fd, unsigned reports)
{
	struct context *context;
	bool is_ours;

	if (!descriptor_ops(command_fd))
		return false;
	engine_enter();
	is_ours = context_find(command_fd, &context) == 0;
	if (is_ours)
		context->device.reports = reports;
	engine_leave();
	return is_ours;
}

void verbsim_context_opened(const struct ibv_context *user)
{
	struct context *context;

	if (!descriptor_ops(user->cmd_fd))
		return;
	engine_enter();
	if (context_find(user->cmd_fd, &context) == 0)
		file_hold_for(&context->file, user);
	engine_leave();
}

void verbsim_context_closing(const struct ibv_context *user)
{
	if (!process_owns_files())
		return;
	engine_enter();
	file_drop_held_by(user);
	engine_leave();
}

static void call_driver(const struct object_type *type, uint32_t handle,
			void (*deliver)(const struct object *object))
{
	int saved_errno = errno;
	const struct object *object;

	engine_lock();
	object = object_of_handle(type, handle);
	if (likely(object))
		deliver(object);
	engine_unlock();
	errno = saved_errno;
}

static void ring_qp_now(const struct object *object)
{
	if (object->driver->sq_doorbell)
		object->driver->sq_doorbell(object->qp);
}

static void ring_qp(const struct object *object)
{
	if (!doorbell_is_late(object))
		ring_qp_now(object);
}

static void arm_cq(const struct object *object)
{
	if (object->driver->cq_armed)
		object->driver->cq_armed(object->cq);
	engine_expect_sleep();
}

static void expose_qp(const struct object *object)
{
	if (object->driver->qp_exposed)
		object->driver->qp_exposed(object->qp);
}

static void expose_cq(const struct object *object)
{
	if (object->cq->check)
		object->cq->check->is_wrapped = false;
	if (object->driver->cq_exposed)
		object->driver->cq_exposed(object->cq);
}

static NOINLINE const struct object *enter_shard_or_claim(uint32_t qp_handle)
{
	struct shard *shard = engine_enter_shard();
	const struct object *qp;

	if (likely(shard)) {
		qp = object_of_handle(&qp_type, qp_handle);
		if (likely(qp && qp->qp->shard_id == shard->id))
			return qp;
		engine_leave_shard();
	}
	engine_lock();
	qp = object_of_handle(&qp_type, qp_handle);
	shard = engine_own_shard();
	if (qp && shard && qp->driver->claim_qp)
		qp->driver->claim_qp(qp->qp, shard);
	return qp;
}

/* Takes the engine's lock, or enters the thread's shard if that has the QP. May return NULL. */
static inline const struct object *begin_posting(uint32_t qp_handle)
{
	if (shards_exist())
		return enter_shard_or_claim(qp_handle);
	engine_lock();
	return object_of_handle(&qp_type, qp_handle);
}

static NOINLINE void leave_shard_or_finish(uint32_t qp_handle)
{
	const struct object *qp;

	if (likely(engine_leave_shard()))
		return;
	qp = object_of_handle(&qp_type, qp_handle);
	if (qp)
		ring_qp(qp);
	engine_unlock();
}

static inline void end_posting(uint32_t qp_handle)
{
	if (unlikely(current_shard))
		leave_shard_or_finish(qp_handle);
	else
		engine_unlock();
}

static ALWAYS_INLINE void ring_doorbell(uint32_t qp_handle, void (*ring)(const struct object *qp))
{
	int saved_errno = errno;
	const struct object *qp = begin_posting(qp_handle);

	if (likely(qp))
		ring(qp);
	end_posting(qp_handle);
	errno = saved_errno;
}

void verbsim_sq_doorbell(uint32_t qp_handle)
{
	ring_doorbell(qp_handle, ring_qp);
}

void receive_doorbell(uint32_t qp_handle)
{
	ring_doorbell(qp_handle, ring_qp_now);
}

void verbsim_cq_armed(uint32_t cq_handle)
{
	call_driver(&cq_type, cq_handle, arm_cq);
}

void verbsim_qp_exposed(uint32_t qp_handle)
{
	has_exposed_queues = true;
	call_driver(&qp_type, qp_handle, expose_qp);
}

void verbsim_cq_exposed(uint32_t cq_handle)
{
	has_exposed_queues = true;
	call_driver(&cq_type, cq_handle, expose_cq);
}

void verbsim_exposed_doorbells(void)
{
	int saved_errno = errno;

	if (has_exposed_queues)
		engine_look_at_doorbells();
	errno = saved_errno;
}

bool verbsim_drive_exposed(void)
{
	return has_exposed_queues && verbsim_drive(VERBSIM_NO_CQ);
}

/* Leaves `*wr` at the request that was refused. */
static int post_sends(const struct object *qp, struct ibv_send_wr **wr)
{
	int err = 0;

	if (unlikely(!qp || !qp->driver->post_send))
		return -EINVAL;
	for (; *wr; *wr = (*wr)->next) {
		const struct ibv_ah *ah = qp->qp->type == IBV_QPT_UD ? (*wr)->wr.ud.ah : NULL;

		err = post_send_request(qp, *wr, ah ? ah->handle : UINT32_MAX);
		if (unlikely(err))
			break;
	}
	ring_qp(qp);
	return err;
}

int verbsim_post_send(uint32_t qp_handle, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	int saved_errno = errno;
	int err;

	err = post_sends(begin_posting(qp_handle), &wr);
	end_posting(qp_handle);
	errno = saved_errno;
	if (unlikely(err))
		*bad = wr;
	return -err;
}

static uint64_t *find_cq_shard_id(uint32_t cq_handle)
{
	const struct object *cq = object_of_handle(&cq_type, cq_handle);

	return cq ? &cq->cq->shard_id : NULL;
}

bool verbsim_drive(uint32_t cq_handle)
{
	int saved_errno = errno;
	bool has_worked = engine_drive(find_cq_shard_id, cq_handle);

	errno = saved_errno;
	return has_worked;
}
