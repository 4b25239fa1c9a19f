/* Reading one request of RDMA netlink, and building and sending its replies. */
#pragma once

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "config/run_config.h"
#include "util/list.h"

enum {
	/* Netlink libraries read into a buffer of at least a page. */
	REPLY_PAYLOAD_LIMIT = 4000
};

/* The socket that sent a request. Each reply is one packet sent to `fd`. */
struct nldev_client {
	int fd;
	uint32_t port_id;
	struct list backlog; /* replies that the socket has no room for yet */
	size_t backlog_bytes;
};

struct exchange {
	const struct run_config *run;
	struct nldev_client *client;
	const struct nlmsghdr *request;
	size_t used; /* of `payload` */
	struct nlmsghdr header;
	uint8_t payload[REPLY_PAYLOAD_LIMIT];
};

/* The value of the request's attribute, and its size. NULL if there is none. */
const void *request_attr(const struct nlmsghdr *request, uint16_t type, size_t *size);

/* The device that the request names, or NULL. The second is also NULL unless it names port 1. */
const struct nic_config *request_device(const struct exchange *exchange);
const struct nic_config *request_port(const struct exchange *exchange);

void reply_append(struct exchange *exchange, const void *bytes, size_t size);
void reply_put(struct exchange *exchange, uint16_t type, const void *value, size_t size);
void reply_put_string(struct exchange *exchange, uint16_t type, const char *value);
#define reply_put_number(exchange, type, width, value)                                             \
	reply_put(exchange, type, &(width){ value }, sizeof(width))

/* Adds the device's index and name. */
void reply_put_device(struct exchange *exchange, const struct nic_config *config);

/* What is put between these two is nested in an attribute. The first returns the second's `start`.
 */
size_t reply_begin_nest(struct exchange *exchange, uint16_t type);
void reply_end_nest(struct exchange *exchange, size_t start);

/*
 * Both send the reply that has been built, and start an empty one. The first gives it the request's
 * type. They return -ENOBUFS if the client has left too much unread.
 */
int reply_send(struct exchange *exchange);
int reply_send_as(struct exchange *exchange, uint16_t type, uint16_t flags);

/* After the client has read: sends what now fits of its backlog. */
void nldev_client_refill(struct nldev_client *client);
void nldev_client_discard(struct nldev_client *client);
