/* Completion channels and asynchronous events: reading events, and acknowledging them. */
#include <stdlib.h>
#include <unistd.h>

#include "util/happens.h"
#include "verbs/core.h"

static void acknowledge(pthread_mutex_t *mutex, pthread_cond_t *cond, uint32_t *acknowledged,
			unsigned count)
{
	pthread_mutex_lock(mutex);
	/* Atomic, because --check reads the count without the mutex. */
	__atomic_fetch_add(acknowledged, count, __ATOMIC_RELAXED);
	pthread_cond_signal(cond);
	pthread_mutex_unlock(mutex);
}

void await_acknowledgements(pthread_mutex_t *mutex, pthread_cond_t *cond,
			    const uint32_t *acknowledged, uint32_t reported)
{
	pthread_mutex_lock(mutex);
	while ((int32_t)(reported - *acknowledged) > 0)
		pthread_cond_wait(cond, mutex);
	pthread_mutex_unlock(mutex);
}

EXPORTED struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct ib_uverbs_create_comp_channel request = { 0 };
	struct ib_uverbs_create_comp_channel_resp reply = { 0 };
	struct ibv_comp_channel *channel = malloc(sizeof(*channel));
	int error =
		channel ? verbsim_cmd(context, COMMAND(CREATE_COMP_CHANNEL, request, reply), NULL)
			: -ENOMEM;

	if (error) {
		free(channel);
		return verb_object(error, NULL);
	}
	*channel = (struct ibv_comp_channel){ .context = context, .fd = (int)reply.fd };
	return channel;
}

EXPORTED int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	int users;

	pthread_mutex_lock(&channel->context->mutex);
	users = channel->refcnt;
	pthread_mutex_unlock(&channel->context->mutex);
	if (users)
		return verb_status(
			refuse(EBUSY, "the channel still has %d CQs; destroy them first", users));
	close(channel->fd);
	free(channel);
	return 0;
}

EXPORTED int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq,
			      void **cq_context)
{
	struct ib_uverbs_comp_event_desc event;
	const struct provider *provider;

	if (read(channel->fd, &event, sizeof(event)) != sizeof(event))
		return -1;
	*cq = pointer_from(event.cq_handle);
	happens_after(*cq);
	*cq_context = (*cq)->cq_context;
	provider = provider_of((*cq)->context);
	if (provider->on_cq_event)
		provider->on_cq_event(*cq);
	return 0;
}

EXPORTED void ibv_ack_cq_events(struct ibv_cq *cq, unsigned int nevents)
{
	acknowledge(&cq->mutex, &cq->cond, &cq->comp_events_completed, nevents);
}

enum event_subject {
	ABOUT_PORT,
	ABOUT_CQ,
	ABOUT_QP,
	ABOUT_SRQ,
};

static enum event_subject subject_of(enum ibv_event_type type)
{
	static const enum event_subject subjects[] = {
		[IBV_EVENT_CQ_ERR] = ABOUT_CQ,
		[IBV_EVENT_QP_FATAL] = ABOUT_QP,
		[IBV_EVENT_QP_REQ_ERR] = ABOUT_QP,
		[IBV_EVENT_QP_ACCESS_ERR] = ABOUT_QP,
		[IBV_EVENT_COMM_EST] = ABOUT_QP,
		[IBV_EVENT_SQ_DRAINED] = ABOUT_QP,
		[IBV_EVENT_PATH_MIG] = ABOUT_QP,
		[IBV_EVENT_PATH_MIG_ERR] = ABOUT_QP,
		[IBV_EVENT_QP_LAST_WQE_REACHED] = ABOUT_QP,
		[IBV_EVENT_SRQ_ERR] = ABOUT_SRQ,
		[IBV_EVENT_SRQ_LIMIT_REACHED] = ABOUT_SRQ,
	};

	return (unsigned)type < ARRAY_SIZE(subjects) ? subjects[type] : ABOUT_PORT;
}

EXPORTED int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	const struct provider *provider = provider_of(context);
	struct ib_uverbs_async_event_desc raw;

	if (read(context->async_fd, &raw, sizeof(raw)) != sizeof(raw))
		return -1;
	event->event_type = raw.event_type;
	if (subject_of(event->event_type) == ABOUT_PORT) {
		event->element.port_num = (int)raw.element;
	} else {
		event->element.qp = pointer_from(raw.element); /* the union's `cq` and `srq` too */
		happens_after(event->element.qp);
	}
	if (provider->on_async_event)
		provider->on_async_event(context, event);
	return 0;
}

EXPORTED void ibv_ack_async_event(struct ibv_async_event *event)
{
	struct ibv_srq *srq = event->element.srq;
	struct ibv_cq *cq = event->element.cq;
	struct ibv_qp *qp = event->element.qp;

	switch (subject_of(event->event_type)) {
	case ABOUT_CQ:
		acknowledge(&cq->mutex, &cq->cond, &cq->async_events_completed, 1);
		break;
	case ABOUT_QP:
		acknowledge(&qp->mutex, &qp->cond, &qp->events_completed, 1);
		break;
	case ABOUT_SRQ:
		acknowledge(&srq->mutex, &srq->cond, &srq->events_completed, 1);
		break;
	case ABOUT_PORT:
		break;
	}
}
