/*
 * Under `--check`, stands in front of a provider's post and poll, whosever it is, to tell the
 * checker what rings do not carry. Otherwise nothing is put there. No result is changed.
 */
#include <infiniband/verbs.h>

#include "check/check.h"
#include "check/posts.h"
#include "engine/engine.h"
#include "kernel/doorbell.h"
#include "kernel/uverbs/object.h"
#include "util/log.h"
#include "util/trampoline.h"

static _Thread_local unsigned reasons_given;
static _Thread_local unsigned batch_size; /* of ibv_wr_*(), as far as it has been announced */

void verbsim_refused(int error, const char *format, const char *reason)
{
	/* That one only steers libibverbs to another way of asking. */
	if (!check_is_on || error == EPROTONOSUPPORT)
		return;
	reasons_given++;
	check_refusal(format, reason);
}

/* Takes the lock if it finds one. */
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
 * A list that leads back into itself ends where the provider finds its queue full. There is no
 * announcing that beforehand, so such a list is posted one request at a time.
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

/* Defines `post`_trampoline, which leads to `post`_list() with lists that end. */
#define DEFINE_POST(post, queue_type, wr_type)                                                     \
	static inline int post(                                                                    \
		int (*provider)(struct queue_type *, struct wr_type *, struct wr_type **),         \
		struct queue_type *user, struct wr_type *list, struct wr_type **bad)               \
	{                                                                                          \
		if (likely(!IS_CIRCULAR(list)))                                                    \
			return post##_list(provider, user, list, bad);                             \
		for (;; list = list->next) {                                                       \
			struct wr_type one = *list;                                                \
			int error;                                                                 \
                                                                                                   \
			one.next = NULL;                                                           \
			error = post##_list(provider, user, &one, NULL);                           \
			if (error && bad)                                                          \
				*bad = list;                                                       \
			if (error)                                                                 \
				return error;                                                      \
		}                                                                                  \
	}                                                                                          \
	DEFINE_TRAMPOLINE(post, int,                                                               \
			  (struct queue_type * queue, struct wr_type * wr, struct wr_type * *bad), \
			  queue, wr, bad)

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

static inline int
post_send_list(int (*next)(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **),
	       struct ibv_qp *user, struct ibv_send_wr *list, struct ibv_send_wr **bad)
{
	const struct stack *site = stack_here();
	struct check_qp *qp = lock_queue(&qp_type, user->handle);
	unsigned reasons_before = reasons_given;
	struct ibv_send_wr *refused = list;
	int status;

	if (!qp)
		return next(user, list, bad);
	for (const struct ibv_send_wr *wr = list; wr; wr = wr->next)
		check_send_announced(qp,
				     &(struct announcement){ wr->wr_id, site,
							     wr->send_flags & IBV_SEND_INLINE });
	engine_unlock();
	status = next(user, list, &refused);
	if (likely(!status))
		return 0;
	if (refused)
		refuse_sends(user, refused,
			     &(struct check_refused_post){ .error = status,
							   .site = site,
							   .is_explained = reasons_given !=
									   reasons_before });
	if (bad)
		*bad = refused;
	return status;
}
DEFINE_POST(post_send, ibv_qp, ibv_send_wr);

__attribute__((noinline)) static void announce_built(const struct ibv_qp_ex *user)
{
	const struct stack *site = stack_here();
	struct check_qp *qp = lock_queue(&qp_type, user->qp_base.handle);

	if (!qp)
		return;
	check_send_announced(qp, &(struct announcement){ user->wr_id, site, false });
	engine_unlock();
	batch_size++;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DEFINE_BUILDER(name, parameters, ...)                                                      \
	static inline void name(void(*next) parameters, UNWRAP parameters)                         \
	{                                                                                          \
		announce_built(qp);                                                                \
		next(__VA_ARGS__);                                                                 \
	}                                                                                          \
	DEFINE_VOID_TRAMPOLINE(name, parameters, __VA_ARGS__)
#define UNWRAP(...) __VA_ARGS__
/* NOLINTEND(bugprone-macro-parentheses) */

DEFINE_BUILDER(wr_send, (struct ibv_qp_ex * qp), qp);
DEFINE_BUILDER(wr_send_imm, (struct ibv_qp_ex * qp, __be32 immediate), qp, immediate);
DEFINE_BUILDER(wr_rdma, (struct ibv_qp_ex * qp, uint32_t rkey, uint64_t address), qp, rkey,
	       address);
DEFINE_BUILDER(wr_rdma_imm,
	       (struct ibv_qp_ex * qp, uint32_t rkey, uint64_t address, __be32 immediate), qp, rkey,
	       address, immediate);

static _Thread_local unsigned reasons_before_batch;

static inline void wr_start(void (*next)(struct ibv_qp_ex *), struct ibv_qp_ex *user)
{
	batch_size = 0;
	reasons_before_batch = reasons_given;
	next(user);
}
DEFINE_VOID_TRAMPOLINE(wr_start, (struct ibv_qp_ex * qp), qp);

/* `error` is 0 if the program gave the batch up itself. */
static void withdraw_batch(const struct ibv_qp_ex *user, int error)
{
	struct check_qp *qp = lock_queue(&qp_type, user->qp_base.handle);

	if (!qp)
		return;
	check_sends_withdrawn(qp, batch_size);
	if (error)
		check_post_refused(qp,
				   &(struct check_refused_post){
					   .verb = "ibv_wr_complete()",
					   .error = error,
					   .site = stack_here(),
					   .wr_id = user->wr_id,
					   .state = user->qp_base.state,
					   .is_explained = reasons_given != reasons_before_batch });
	engine_unlock();
}

static inline void wr_abort(void (*next)(struct ibv_qp_ex *), struct ibv_qp_ex *user)
{
	withdraw_batch(user, 0);
	next(user);
}
DEFINE_VOID_TRAMPOLINE(wr_abort, (struct ibv_qp_ex * qp), qp);

static inline int wr_complete(int (*next)(struct ibv_qp_ex *), struct ibv_qp_ex *user)
{
	int status = next(user);

	if (unlikely(status))
		withdraw_batch(user, status);
	return status;
}
DEFINE_TRAMPOLINE(wr_complete, int, (struct ibv_qp_ex * qp), qp);

/* Receives */

struct receive_call {
	const struct object_type *type;
	uint32_t handle;
	enum ibv_qp_state state;
	const struct stack *site;
	unsigned reasons_before;
	struct ibv_recv_wr *refused;
};

static void announce_receives(struct receive_call *call, struct ibv_recv_wr *list)
{
	struct check_qp *queue;

	call->site = stack_here();
	call->reasons_before = reasons_given;
	call->refused = list;
	queue = lock_queue(call->type, call->handle);
	if (!queue)
		return;
	for (const struct ibv_recv_wr *wr = list; wr; wr = wr->next)
		check_receive_announced(queue, wr, call->site);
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
					  .is_explained = reasons_given != call->reasons_before });
	engine_unlock();
	return status;
}

static inline int
post_recv_list(int (*next)(struct ibv_qp *, struct ibv_recv_wr *, struct ibv_recv_wr **),
	       struct ibv_qp *user, struct ibv_recv_wr *list, struct ibv_recv_wr **bad)
{
	struct receive_call call = { .type = &qp_type,
				     .handle = user->handle,
				     .state = user->state };

	announce_receives(&call, list);
	return finish_receives(&call, next(user, list, &call.refused), bad);
}
DEFINE_POST(post_recv, ibv_qp, ibv_recv_wr);

static inline int
post_srq_recv_list(int (*next)(struct ibv_srq *, struct ibv_recv_wr *, struct ibv_recv_wr **),
		   struct ibv_srq *user, struct ibv_recv_wr *list, struct ibv_recv_wr **bad)
{
	struct receive_call call = { .type = &srq_type,
				     .handle = user->handle,
				     .state = IBV_QPS_RTS };

	announce_receives(&call, list);
	return finish_receives(&call, next(user, list, &call.refused), bad);
}
DEFINE_POST(post_srq_recv, ibv_srq, ibv_recv_wr);

/* Polls */

static struct check_cq *find_cq(uint32_t handle)
{
	const struct object *object = object_of_handle(&cq_type, handle);

	return object ? object->cq->check : NULL;
}

static void show_completions(uint32_t cq_handle, const struct ibv_wc *wcs, int count)
{
	struct check_cq *cq;

	engine_lock();
	cq = find_cq(cq_handle);
	for (int i = 0; cq && i < count; i++)
		cq->receives_out +=
			wcs[i].status == IBV_WC_SUCCESS && (wcs[i].opcode & IBV_WC_RECV);
	check_completions_seen();
	engine_unlock();
}

static inline int poll_cq(int (*next)(struct ibv_cq *, int, struct ibv_wc *), struct ibv_cq *cq,
			  int limit, struct ibv_wc *wcs)
{
	int count = next(cq, limit, wcs);

	if (count > 0)
		show_completions(cq->handle, wcs, count);
	return count;
}
DEFINE_TRAMPOLINE(poll_cq, int, (struct ibv_cq * cq, int limit, struct ibv_wc *wcs), cq, limit,
		  wcs);

static int show_completion(const struct ibv_cq_ex *cq, int status)
{
	if (status == 0)
		show_completions(cq->handle, NULL, 0);
	return status;
}

static inline int start_poll(int (*next)(struct ibv_cq_ex *, struct ibv_poll_cq_attr *),
			     struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
	return show_completion(cq, next(cq, attr));
}
DEFINE_TRAMPOLINE(start_poll, int, (struct ibv_cq_ex * cq, struct ibv_poll_cq_attr *attr), cq,
		  attr);

static inline int next_poll(int (*next)(struct ibv_cq_ex *), struct ibv_cq_ex *cq)
{
	return show_completion(cq, next(cq));
}
DEFINE_TRAMPOLINE(next_poll, int, (struct ibv_cq_ex * cq), cq);

/* Taking up position */

void verbsim_check_wrap_context(struct ibv_context *context)
{
	if (!check_is_on)
		return;
	DIVERT(context->ops.post_send, post_send);
	DIVERT(context->ops.post_recv, post_recv);
	DIVERT(context->ops.post_srq_recv, post_srq_recv);
	DIVERT(context->ops.poll_cq, poll_cq);
}

void verbsim_check_wrap_qp(struct ibv_qp_ex *qp)
{
	if (!check_is_on)
		return;
	DIVERT(qp->wr_start, wr_start);
	DIVERT(qp->wr_send, wr_send);
	DIVERT(qp->wr_send_imm, wr_send_imm);
	DIVERT(qp->wr_rdma_read, wr_rdma);
	DIVERT(qp->wr_rdma_write, wr_rdma);
	DIVERT(qp->wr_rdma_write_imm, wr_rdma_imm);
	DIVERT(qp->wr_abort, wr_abort);
	DIVERT(qp->wr_complete, wr_complete);
}

void verbsim_check_wrap_cq(struct ibv_cq *user, bool is_extended)
{
	struct ibv_cq_ex *extended = (struct ibv_cq_ex *)user;
	struct check_cq *cq;

	if (!check_is_on)
		return;
	if (is_extended) {
		DIVERT(extended->start_poll, start_poll);
		DIVERT(extended->next_poll, next_poll);
	}
	engine_lock();
	cq = find_cq(user->handle);
	if (cq)
		cq->is_wrapped = !is_extended || (IS_DIVERTED(extended->start_poll, start_poll) &&
						  IS_DIVERTED(extended->next_poll, next_poll));
	engine_unlock();
}
