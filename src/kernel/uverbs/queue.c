#include "kernel/uverbs/queue.h"
#include "check/waits.h"
#include "engine/shards.h"
#include "kernel/audit.h"
#include "util/happens.h"

static void on_completion(struct nic_listener *listener)
{
	struct queue *queue = container_of(listener, struct queue, listener);

	happens_before(pointer_from(queue->user_handle));
	if (queue->object.cq && queue->object.cq->check)
		check_cq_raised_event(queue->object.cq->check);
	engine_lock_if_in_shard();
	event_source_post_completion(&queue->completions);
	engine_unlock_if_in_shard();
}

static void on_async_event(struct nic_listener *listener, enum ibv_event_type event)
{
	struct queue *queue = container_of(listener, struct queue, listener);

	happens_before(pointer_from(queue->user_handle));
	engine_lock_if_in_shard();
	event_source_post_async(&queue->async_events, event);
	engine_unlock_if_in_shard();
}

static bool has_unread_completion(struct nic_listener *listener)
{
	return event_source_has_unread(
		&container_of(listener, struct queue, listener)->completions);
}

struct queue *queue_new(struct context *context, const struct object_type *type,
			uint64_t user_handle, struct event_file *channel)
{
	struct object *object = object_new(context, type);
	struct queue *queue;

	if (!object)
		return NULL;
	queue = container_of(object, struct queue, object);
	queue->user_handle = user_handle;
	queue->listener =
		(struct nic_listener){ on_completion, on_async_event, has_unread_completion };
	event_source_open(&queue->completions, channel, user_handle);
	event_source_open(&queue->async_events, context->async_events, user_handle);
	return queue;
}

struct events_reported queue_count_reported(struct object *object)
{
	struct queue *queue = container_of(object, struct queue, object);

	return (struct events_reported){
		.completions = event_source_count_read(&queue->completions),
		.async_events = event_source_count_read(&queue->async_events),
	};
}

struct events_reported queue_close_events(struct object *object)
{
	struct queue *queue = container_of(object, struct queue, object);

	return (struct events_reported){
		.completions = event_source_close(&queue->completions),
		.async_events = event_source_close(&queue->async_events),
	};
}

int queue_destroy(const struct context *context, const struct object_type *type, uint32_t handle,
		  struct events_reported *reported)
{
	struct object *object;
	int err = object_find_unused(context, type, handle, &object);

	if (err)
		return err;
	*reported = queue_close_events(object);
	audit_destroyed_queue(container_of(object, struct queue, object), *reported);
	object_free(object);
	return 0;
}
