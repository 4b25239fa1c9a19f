#include "kernel/wrappers/checked.h"

#include <infiniband/verbs.h>

#include "check/check.h"
#include "check/posts.h"
#include "check/waits.h"
#include "engine/engine.h"
#include "kernel/doorbell.h"
#include "kernel/uverbs/object.h"

static _Thread_local unsigned refusal_count;
static _Thread_local unsigned batch_size; /* ibv_wr_*() requests announced in this batch */

void verbsim_refused(int error, const char *format, const char *reason)
{
	/* EPROTONOSUPPORT is not a failure: it makes libibverbs fall back to a write() command. */
	if (!check_is_on || error == EPROTONOSUPPORT)
		return;
	refusal_count++;
	check_refusal(format, reason);
}

/*
 * The checker's state for a QP or SRQ, or NULL. Unless NULL, returns with the engine's lock held.
 */
static struct check_qp *lock_queue(const struct object_type *type, uint32_t handle)
{
	const struct object *object;
	struct check_qp *queue = NULL;

	engine_lock();
	object = object_of_handle(type, handle);
	if (object)
		queue = type == &qp_type ? object->qp->check : object->srq->check;
	if (!queue)
		engine_unlock();
	return queue;
}

/*
 * A provider posts a circular list until its queue is full. The checker cannot be told in advance
 * how many requests that is, so such a list is posted one request at a time.
 */
#define IS_CIRCULAR(list)                                                                          \
	({                                                                                         \
		__typeof__(list) slow = (list);                                                    \
		__typeof__(list) fast = slow ? slow->next : NULL;                                  \
                                                                                                   \
		for (; fast && fast != slow; slow = slow->next)                                    \
			fast = fast->next ? fast->next->next : NULL;                               \
		fast != NULL;                                                                      \
	})

/* Defines checked_POST(), which calls `post_list` and never passes it a circular list. */
#define DEFINE_POST(post, post_list, queue_type, wr_type)                                          \
	int checked_##post(post##_fn *provider, struct queue_type *user, struct wr_type *list,     \
			   struct wr_type **bad)                                                   \
	{                                                                                          \
		if (likely(!IS_CIRCULAR(list)))                                                    \
			return post_list(provider, user, list, bad);                               \
		for (;; list = list->next) {                                                       \
			struct wr_type one = *list;                                                \
			int error;                                                                 \
                                                                                                   \
			one.next = NULL;                                                           \
			error = post_list(provider, user, &one, NULL);                             \
			if (error && bad)                                                          \
				*bad = list;                                                       \
			if (error)                                                                 \
				return error;                                                      \
		}                                                                                  \
	}

/* Sends */

static void refuse_sends(const struct ibv_qp *user, const struct ibv_send_wr *bad,
			 struct check_refused_post *post)
{
	struct check_qp *qp = lock_queue(&qp_type, user->handle);
	bool is_answered =
		bad->opcode >= IBV_WR_RDMA_READ && bad->opcode <= IBV_WR_ATOMIC_FETCH_AND_ADD;

	if (!qp)
		return;
	for (const struct ibv_send_wr *wr = bad; wr; wr = wr->next)
		check_sends_withdrawn(qp, 1);
	post->verb = bad->send_flags & IBV_SEND_INLINE ? "ibv_post_send() with IBV_SEND_INLINE"
						       : "ibv_post_send()";
	post->wr_id = bad->wr_id;
	post->sges = bad->sg_list;
	post->sge_count = bad->num_sge;
	post->rights = is_answered ? IBV_ACCESS_LOCAL_WRITE : 0;
	post->state = user->state;
	check_post_refused(qp, post);
	engine_unlock();
}

static inline int post_send_list(post_send_fn *next, struct ibv_qp *user, struct ibv_send_wr *list,
				 struct ibv_send_wr **bad)
{
	const struct stack *site = stack_here();
	struct check_qp *qp = lock_queue(&qp_type, user->handle);
	unsigned refusals_before = refusal_count;
	struct ibv_send_wr *refused = list;
	int status;

	if (!qp)
		return next(user, list, bad);
	for (const struct ibv_send_wr *wr = list; wr; wr = wr->next)
		check_send_posted(qp, &(struct check_posted_send){ .wr_id = wr->wr_id,
								   .site = site,
								   .is_inline = wr->send_flags &
										IBV_SEND_INLINE });
	engine_unlock();
	status = next(user, list, &refused);
	if (likely(!status))
		return 0;
	/* A stock rxe provider names no request if its doorbell fails, and then none is sent. */
	if (list)
		refuse_sends(user, refused ? refused : list,
			     &(struct check_refused_post){ .error = status,
							   .site = site,
							   .is_explained = refusal_count !=
									   refusals_before });
	if (bad)
		*bad = refused;
	return status;
}
DEFINE_POST(post_send, post_send_list, ibv_qp, ibv_send_wr)

static bool announce_send(const struct ibv_qp *user, uint64_t wr_id)
{
	const struct stack *site = stack_here();
	struct check_qp *qp = lock_queue(&qp_type, user->handle);

	if (!qp)
		return false;
	check_send_posted(qp, &(struct check_posted_send){ .wr_id = wr_id, .site = site });
	engine_unlock();
	return true;
}

void checked_bind_start(const struct ibv_qp *user, uint64_t wr_id)
{
	announce_send(user, wr_id);
}

void checked_bind_drop(const struct ibv_qp *user)
{
	struct check_qp *qp = lock_queue(&qp_type, user->handle);

	if (!qp)
		return;
	check_sends_withdrawn(qp, 1);
	engine_unlock();
}

void checked_batch_add(const struct ibv_qp_ex *user)
{
	batch_size += announce_send(&user->qp_base, user->wr_id);
}

static _Thread_local unsigned refusals_before_batch;

void checked_batch_start(void)
{
	batch_size = 0;
	refusals_before_batch = refusal_count;
}

void checked_batch_drop(const struct ibv_qp_ex *user, int error)
{
	struct check_qp *qp = lock_queue(&qp_type, user->qp_base.handle);

	if (!qp)
		return;
	check_sends_withdrawn(qp, batch_size);
	if (error)
		check_post_refused(
			qp, &(struct check_refused_post){ .verb = "ibv_wr_complete()",
							  .error = error,
							  .site = stack_here(),
							  .wr_id = user->wr_id,
							  .state = user->qp_base.state,
							  .is_explained = refusal_count !=
									  refusals_before_batch });
	engine_unlock();
}

/* Receives */

struct receive_call {
	const struct object_type *type;
	uint32_t handle;
	enum ibv_qp_state state;
	const struct stack *site;
	unsigned refusals_before;
	struct ibv_recv_wr *refused;
};

static void announce_receives(struct receive_call *call, struct ibv_recv_wr *list)
{
	struct check_qp *queue;

	call->site = stack_here();
	call->refusals_before = refusal_count;
	call->refused = list;
	queue = lock_queue(call->type, call->handle);
	if (!queue)
		return;
	for (const struct ibv_recv_wr *wr = list; wr; wr = wr->next)
		check_receive_posted(queue, wr, call->site);
	engine_unlock();
}

static int finish_receives(const struct receive_call *call, int status, struct ibv_recv_wr **bad)
{
	const struct ibv_recv_wr *refused = call->refused;
	struct check_qp *queue = status && refused ? lock_queue(call->type, call->handle) : NULL;

	if (status && bad)
		*bad = call->refused;
	if (likely(!queue))
		return status;
	for (const struct ibv_recv_wr *wr = refused; wr; wr = wr->next)
		check_receives_withdrawn(queue, 1);
	check_post_refused(queue, &(struct check_refused_post){
					  .verb = call->type == &qp_type ? "ibv_post_recv()"
									 : "ibv_post_srq_recv()",
					  .error = status,
					  .site = call->site,
					  .wr_id = refused->wr_id,
					  .sges = refused->sg_list,
					  .sge_count = refused->num_sge,
					  .is_receive = true,
					  .rights = IBV_ACCESS_LOCAL_WRITE,
					  .state = call->state,
					  .is_explained = refusal_count != call->refusals_before });
	engine_unlock();
	return status;
}

static inline int post_recv_list(post_recv_fn *next, struct ibv_qp *user, struct ibv_recv_wr *list,
				 struct ibv_recv_wr **bad)
{
	struct receive_call call = { .type = &qp_type,
				     .handle = user->handle,
				     .state = user->state };

	announce_receives(&call, list);
	return finish_receives(&call, next(user, list, &call.refused), bad);
}
DEFINE_POST(post_recv, post_recv_list, ibv_qp, ibv_recv_wr)

static inline int post_srq_recv_list(post_srq_recv_fn *next, struct ibv_srq *user,
				     struct ibv_recv_wr *list, struct ibv_recv_wr **bad)
{
	struct receive_call call = { .type = &srq_type,
				     .handle = user->handle,
				     .state = IBV_QPS_RTS };

	announce_receives(&call, list);
	return finish_receives(&call, next(user, list, &call.refused), bad);
}
DEFINE_POST(post_srq_recv, post_srq_recv_list, ibv_srq, ibv_recv_wr)

/* Polls */

static struct check_cq *find_cq(uint32_t handle)
{
	const struct object *object = object_of_handle(&cq_type, handle);

	return object ? object->cq->check : NULL;
}

void checked_arm(uint32_t cq_handle, bool is_solicited_only)
{
	struct check_cq *cq;

	engine_lock();
	cq = find_cq(cq_handle);
	if (cq)
		check_cq_arming(cq, is_solicited_only);
	engine_unlock();
}

void checked_poll(uint32_t cq_handle, const struct ibv_wc *wcs, int count)
{
	struct check_cq *cq;

	engine_lock();
	cq = find_cq(cq_handle);
	if (cq)
		check_cq_polled(cq, wcs, (unsigned)count);
	if (count)
		check_completions_seen();
	engine_unlock();
}

void checked_cq_set_wrapped(uint32_t cq_handle, bool is_wrapped)
{
	struct check_cq *cq;

	engine_lock();
	cq = find_cq(cq_handle);
	if (cq)
		cq->is_wrapped = is_wrapped;
	engine_unlock();
}
