/* rdma_cm's ids, and the channels that carry their events. The engine's lock guards all of it. */
#pragma once

#include <netinet/in.h> /* before Linux's headers, which define its types otherwise */
#include <rdma/rdma_user_cm.h>

#include "kernel/descriptor.h"
#include "kernel/ucma/address.h"
#include "kernel/ucma/audit.h"
#include "kernel/ucma/binding.h"

/* The values of librdmacm's enum rdma_cm_event_type. They are ABI, but not in Linux's headers. */
enum ucma_event_type {
	UCMA_ADDR_RESOLVED = 0,
	UCMA_ADDR_ERROR = 1,
	UCMA_ROUTE_RESOLVED = 2,
	UCMA_CONNECT_REQUEST = 4,
	UCMA_CONNECT_RESPONSE = 5,
	UCMA_UNREACHABLE = 7,
	UCMA_REJECTED = 8,
	UCMA_ESTABLISHED = 9,
	UCMA_DISCONNECTED = 10,
	UCMA_DEVICE_REMOVAL = 11,
	UCMA_MULTICAST_JOIN = 12,
	UCMA_ADDR_CHANGE = 14,
	UCMA_TIMEWAIT_EXIT = 15,
	UCMA_USER = 18,
	UCMA_INTERNAL = 19,
};

/* An open /dev/infiniband/rdma_cm: a socket that has a byte to read while there are events. */
struct cm_channel {
	struct file file;
	int sender; /* the socket's other end; -1 in a forked child */
	bool is_signaled;
	struct list events;
	struct list ids;
};

/* An event that the program has yet to read. */
struct ucma_event {
	struct list in_channel;
	struct list in_id;
	struct cm_id *id;
	struct cm_id *new_id;             /* created by a CONNECT_REQUEST */
	struct cm_membership *membership; /* of a MULTICAST_JOIN */
	struct rdma_ucm_event_resp event;
};

struct cm_membership {
	struct cm_id *id;
	struct list in_id;
	uint32_t handle;
	uint32_t events_reported;
};

enum cm_id_state {
	ID_IDLE,
	ID_BOUND,
	ID_LISTENING,
	ID_ADDRESS_RESOLVED,
	ID_ROUTE_RESOLVED,
	ID_CONNECTION, /* has a connection, in any CM state */
	ID_REMOVED,    /* its adapter was removed; it can only be destroyed */
};

/* What the two sides have agreed for this side's QP. */
struct cm_qp_params {
	uint32_t rq_psn;
	uint32_t sq_psn;
	uint8_t responder_resources;
	uint8_t initiator_depth;
	uint8_t retry_count;
	uint8_t rnr_retry_count;
};

/* Owned by its channel. A passive id is owned by its CONNECT_REQUEST event until that is read. */
struct cm_id {
	uint32_t handle;
	uint64_t user_handle; /* 0 on a passive id until accepted; it gets no events till then */
	struct cm_channel *channel;
	struct list in_channel;
	struct list events;
	struct ucma_event spare_uevent; /* for when memory is short; all zero while unused */
	struct cm_event_history history;

	uint16_t port_space;
	enum ibv_qp_type qp_type;
	enum cm_id_state state;
	struct binding binding;
	struct cm_device *device;
	struct cm_address source;
	struct cm_address destination;
	struct cm_path path;
	unsigned backlog_room;
	struct cm_connection *connection;
	struct cm_qp_params qp_params;
	struct list memberships;

	/* Options. */
	bool reuses_address;
	bool spans_families;
	uint8_t type_of_service;
	bool has_ack_timeout;
	uint8_t ack_timeout;
};

/* id.c */

/* NULL for lack of memory. */
struct cm_id *cm_id_create(uint16_t port_space, enum ibv_qp_type qp_type);
void cm_id_destroy(struct cm_id *id);
struct cm_id *cm_id_find(uint32_t handle);
void cm_ids_forget_all(void);

/* Sends DEVICE_REMOVAL to each id on the device. A wildcard listener is on no device. */
void cm_ids_remove_from(const struct cm_device *device);

/* Sends ADDR_CHANGE to each id on the device whose source is that address. */
void cm_ids_change_address(const struct cm_device *device, const struct in6_addr *address);

/* The Q_Key of the id's UD QPs. */
uint32_t cm_id_qkey(const struct cm_id *id);

/* events.c */

/*
 * Queues an event, whose details the caller fills in. NULL if the id has no user handle yet, or
 * without memory.
 */
struct ucma_event *cm_post(struct cm_id *id, enum ucma_event_type type, int status);

/* Dequeues the channel's oldest event. False if there is none. */
bool cm_channel_take(struct cm_channel *channel, struct rdma_ucm_event_resp *event);

/* Call after removing events: makes the channel's descriptor, `fd`, unreadable if none is left. */
void cm_channel_update_readable(struct cm_channel *channel, int fd);

/* Moves the id, and its unread events, to the channel. */
void cm_channel_adopt(struct cm_channel *channel, struct cm_id *id);

void ucma_event_free(struct ucma_event *uevent);

/* resolve.c */

/* Binds an IPv6 wildcard again after id->spans_families has changed. Returns 0 or -errno. */
int cm_id_rebind(struct cm_id *id);

/* connect.c */

extern const struct cm_agent_ops cm_id_agent_ops;

/* multicast.c */

void cm_membership_destroy(struct cm_membership *membership);
void cm_memberships_forget_all(void);
