#include "kernel/netlink/message.h"

#include <assert.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "kernel/fs/device_node.h"
#include "util/bits.h"

enum {
	BACKLOG_LIMIT = 128 << 20 /* enough to list a million QPs */
};

struct queued_reply {
	struct list in_backlog;
	struct nlmsghdr header; /* the payload follows */
};

const void *request_attr(const struct nlmsghdr *request, uint16_t type, size_t *size)
{
	size_t offset = NLMSG_HDRLEN;

	while (offset + NLA_HDRLEN <= request->nlmsg_len) {
		const struct nlattr *attr = (const void *)((const char *)request + offset);

		if (attr->nla_len < NLA_HDRLEN || offset + attr->nla_len > request->nlmsg_len)
			break;
		if ((attr->nla_type & NLA_TYPE_MASK) == type) {
			*size = attr->nla_len - NLA_HDRLEN;
			return attr + 1;
		}
		offset += NLA_ALIGN(attr->nla_len);
	}
	return NULL;
}

const struct nic_config *request_device(const struct exchange *exchange)
{
	size_t size = 0;
	const uint32_t *index = request_attr(exchange->request, RDMA_NLDEV_ATTR_DEV_INDEX, &size);

	if (!index || size != sizeof(*index) || *index >= exchange->run->device_count)
		return NULL;
	return &exchange->run->devices[*index];
}

const struct nic_config *request_port(const struct exchange *exchange)
{
	size_t size = 0;
	const uint32_t *port = request_attr(exchange->request, RDMA_NLDEV_ATTR_PORT_INDEX, &size);

	return port && size == sizeof(*port) && *port == ONLY_PORT ? request_device(exchange)
								   : NULL;
}

void reply_append(struct exchange *exchange, const void *bytes, size_t size)
{
	uint8_t *end = exchange->payload + exchange->used;

	assert(exchange->used + NLA_ALIGN(size) <= sizeof(exchange->payload));
	memcpy(memset(end, 0, NLA_ALIGN(size)), bytes, size);
	exchange->used += NLA_ALIGN(size);
}

void reply_put(struct exchange *exchange, uint16_t type, const void *value, size_t size)
{
	const struct nlattr attr = { .nla_len = NLA_HDRLEN + size, .nla_type = type };

	reply_append(exchange, &attr, sizeof(attr));
	reply_append(exchange, value, size);
}

void reply_put_string(struct exchange *exchange, uint16_t type, const char *value)
{
	reply_put(exchange, type, value, strlen(value) + 1);
}

void reply_put_device(struct exchange *exchange, const struct nic_config *config)
{
	reply_put_number(exchange, RDMA_NLDEV_ATTR_DEV_INDEX, uint32_t, config->position);
	reply_put_string(exchange, RDMA_NLDEV_ATTR_DEV_NAME, config->name);
}

size_t reply_begin_nest(struct exchange *exchange, uint16_t type)
{
	size_t start = exchange->used;

	reply_put(exchange, type, "", 0);
	return start;
}

void reply_end_nest(struct exchange *exchange, size_t start)
{
	((struct nlattr *)(exchange->payload + start))->nla_len =
		(uint16_t)(exchange->used - start);
}

static bool try_to_send(const struct nldev_client *client, const struct nlmsghdr *reply)
{
	return send(client->fd, reply, reply->nlmsg_len, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

int reply_send_as(struct exchange *exchange, uint16_t type, uint16_t flags)
{
	struct nldev_client *client = exchange->client;
	size_t length = NLMSG_LENGTH(exchange->used);
	struct queued_reply *queued;

	exchange->header = (struct nlmsghdr){
		.nlmsg_len = length,
		.nlmsg_type = type,
		.nlmsg_flags = flags,
		.nlmsg_seq = exchange->request->nlmsg_seq,
		.nlmsg_pid = client->port_id,
	};
	exchange->used = 0;
	if (list_is_empty(&client->backlog) && try_to_send(client, &exchange->header))
		return 0;
	/* Linux makes a dump as it is read, so only a dump's replies may wait. */
	queued = (flags & NLM_F_MULTI) && client->backlog_bytes < BACKLOG_LIMIT
			 ? malloc(sizeof(struct list) + length)
			 : NULL;
	if (!queued)
		return -ENOBUFS;
	memcpy((uint8_t *)queued + offsetof(struct queued_reply, header),
	       (const uint8_t *)exchange + offsetof(struct exchange, header), length);
	list_append(&client->backlog, &queued->in_backlog);
	client->backlog_bytes += length;
	return 0;
}

int reply_send(struct exchange *exchange)
{
	return reply_send_as(exchange, exchange->request->nlmsg_type,
			     exchange->request->nlmsg_flags & NLM_F_DUMP ? NLM_F_MULTI : 0);
}

static void free_queued(struct nldev_client *client, struct queued_reply *queued)
{
	client->backlog_bytes -= queued->header.nlmsg_len;
	list_remove(&queued->in_backlog);
	free(queued);
}

void nldev_client_refill(struct nldev_client *client)
{
	list_for_each(node, &client->backlog) {
		struct queued_reply *queued = container_of(node, struct queued_reply, in_backlog);

		if (!try_to_send(client, &queued->header))
			return;
		free_queued(client, queued);
	}
}

void nldev_client_discard(struct nldev_client *client)
{
	list_for_each(node, &client->backlog)
		free_queued(client, container_of(node, struct queued_reply, in_backlog));
}
