#include "transport/ib/request_queue.h"

#include <errno.h>
#include <stdlib.h>

#include "link/packet.h"
#include "util/bits.h"

static size_t request_size(unsigned sge_count)
{
	return sizeof(struct ib_request) + sge_count * sizeof(struct ib_sge);
}

int request_queue_init(struct request_queue *queue, uint32_t depth, uint32_t sges)
{
	/* A request is never split at the end of the buffer, which can waste one request's room. */
	size_t size =
		MAX_OF(((size_t)depth + 2) * request_size(sges), request_size(PACKET_PART_LIMIT));

	*queue = (struct request_queue){ .memory = malloc(size + request_size(0)), .size = size };
	return queue->memory ? 0 : -ENOMEM;
}

void request_queue_free(struct request_queue *queue)
{
	free(queue->memory);
	*queue = (struct request_queue){ 0 };
}

/* request_queue_insert() uses a spare entry that lies after the ring. */
static struct ib_request *spare_place(const struct request_queue *queue)
{
	return (struct ib_request *)(queue->memory + queue->size);
}

struct ib_request *request_queue_insert(struct request_queue *queue, struct ib_request **link)
{
	*spare_place(queue) = (struct ib_request){ .next = *link };
	*link = spare_place(queue);
	return *link;
}

static uint8_t *find_room(const struct request_queue *queue, size_t size)
{
	uint8_t *oldest = (uint8_t *)queue->oldest;
	uint8_t *end;

	if (!oldest)
		return queue->memory;
	if (unlikely(queue->oldest == spare_place(queue)))
		oldest = (uint8_t *)queue->oldest->next;
	end = (uint8_t *)queue->newest + request_size(queue->newest->sge_count);
	if (end <= oldest)
		return size <= (size_t)(oldest - end) ? end : NULL;
	if (size <= (size_t)(queue->memory + queue->size - end))
		return end;
	return size <= (size_t)(oldest - queue->memory) ? queue->memory : NULL;
}

struct ib_request *request_queue_reserve(struct request_queue *queue, unsigned sge_count)
{
	struct ib_request *request = (struct ib_request *)find_room(queue, request_size(sge_count));

	if (likely(request))
		*request = (struct ib_request){ .sge_count = (uint8_t)sge_count };
	return request;
}
