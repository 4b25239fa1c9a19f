#include "kernel/doorbell.h"

#include <errno.h>

#include "check/queues.h"
#include "engine/engine.h"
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

/* Inlined into each doorbell call, so that `deliver` is not an indirect call. */
__attribute__((always_inline)) static inline void
call_driver(const struct object_type *type, uint32_t handle,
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

void verbsim_sq_doorbell(uint32_t qp_handle)
{
	call_driver(&qp_type, qp_handle, ring_qp);
}

void receive_doorbell(uint32_t qp_handle)
{
	call_driver(&qp_type, qp_handle, ring_qp_now);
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
	return has_exposed_queues && verbsim_drive();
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

	engine_lock();
	err = post_sends(object_of_handle(&qp_type, qp_handle), &wr);
	engine_unlock();
	errno = saved_errno;
	if (unlikely(err))
		*bad = wr;
	return -err;
}

bool verbsim_drive(void)
{
	int saved_errno = errno;
	bool has_worked = engine_drive();

	errno = saved_errno;
	return has_worked;
}
