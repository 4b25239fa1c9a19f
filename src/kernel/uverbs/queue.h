/* An object that raises events: a CQ, an SRQ or a QP. Everything here needs the engine's lock. */
#pragma once

#include "check/settings.h"
#include "kernel/event_file.h"
#include "kernel/uverbs/object.h"

struct queue {
	struct object object;
	uint64_t user_handle;
	struct nic_listener listener;
	struct event_source completions;
	struct event_source async_events;

	/* Of a QP. */
	uint32_t process_stats_entry;
	struct qp_settings settings;
	struct timer late_doorbell; /* see kernel/faults/calls.h */
	uint32_t counted_ops;       /* those that have a completion counter */
};

static inline struct queue *queue_of(const struct object *object)
{
	return container_of(object, struct queue, object);
}

/* How many events the program has read. The destroy verb blocks until all are acknowledged. */
struct events_reported {
	uint32_t completions;
	uint32_t async_events;
};

/* `channel` may be NULL. Returns NULL without memory. */
struct queue *queue_new(struct context *context, const struct object_type *type,
			uint64_t user_handle, struct event_file *channel);

struct events_reported queue_count_reported(struct object *object);

/* Removes the queue's unread events, and discards any later ones. Harmless when repeated. */
struct events_reported queue_close_events(struct object *object);

/* Like object_destroy(), and gives the counts of events that the program has read. */
int queue_destroy(const struct context *context, const struct object_type *type, uint32_t handle,
		  struct events_reported *reported);
