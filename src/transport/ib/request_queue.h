/*
 * A QP's requests, oldest first, each as long as its SGEs make it. The memory is allocated once,
 * and is used from its start whenever the queue runs empty, so light traffic stays in the cache.
 */
#pragma once

#include "transport/ib/work.h"

struct request_queue {
	struct ib_request *oldest; /* NULL when empty */
	struct ib_request *newest;
	uint32_t count;
	uint8_t *memory;
	size_t size;
};

/* Room for `depth` requests with `sges` SGEs each, or any one request. Returns 0 or -ENOMEM. */
int request_queue_init(struct request_queue *queue, uint32_t depth, uint32_t sges);
void request_queue_free(struct request_queue *queue);

/* Zeroed space for the next request, or NULL. Nothing changes until it is pushed. */
struct ib_request *request_queue_reserve(struct request_queue *queue, unsigned sge_count);

/*
 * Inserts a zeroed request without SGEs before the queued request that `*link` points to. Only one
 * inserted request can be in the queue at a time.
 */
struct ib_request *request_queue_insert(struct request_queue *queue, struct ib_request **link);

static inline void request_queue_push(struct request_queue *queue, struct ib_request *request)
{
	if (queue->oldest)
		queue->newest->next = request;
	else
		queue->oldest = request;
	queue->newest = request;
	queue->count++;
}

/* The request stays readable until the next reservation. */
static inline struct ib_request *request_queue_pop(struct request_queue *queue)
{
	struct ib_request *request = queue->oldest;

	queue->oldest = request->next;
	queue->count--;
	return request;
}
