/* The commands of rdma_cm. Each runs under the engine's lock, and returns 0 or -errno. */
#pragma once

#include <errno.h>

#include "kernel/features.h"
#include "kernel/ucma/id.h"
#include "util/log.h"

/* Newer than some distributions' headers. */
enum {
	UCMA_WRITE_EVENT = 24
};

struct ucma_write_event {
	uint32_t id;
	uint32_t reserved;
	uint32_t event;
	uint32_t status;
	uint64_t argument;
};

struct ucma_call {
	int fd;
	struct cm_channel *channel;
	struct cm_id *id; /* the id that the command names, checked to be the channel's */
	/* A copy of the request, with zeros for the fields that an older librdmacm leaves out. */
	union {
		struct rdma_ucm_create_id create;
		struct rdma_ucm_destroy_id destroy;
		struct rdma_ucm_migrate_id migrate;
		struct rdma_ucm_set_option option;
		struct rdma_ucm_bind_ip bind;
		struct rdma_ucm_resolve_ip resolve;
		struct rdma_ucm_listen listen;
		struct rdma_ucm_connect connect;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_reject reject;
		struct rdma_ucm_notify notify;
		struct rdma_ucm_init_qp_attr qp_attr;
		struct rdma_ucm_join_ip_mcast join;
		struct ucma_write_event write_event;
		struct rdma_ucm_query query;
		struct rdma_ucm_bind bind_any;
		struct rdma_ucm_resolve_addr resolve_any;
		struct rdma_ucm_join_mcast join_any;
	} in;
	/* The reply. It starts zeroed, and is copied to the program on success. */
	union {
		uint32_t handle;
		uint32_t events_reported;
		struct rdma_ucm_query_route_resp route;
		struct rdma_ucm_query_addr_resp addresses;
		struct ib_uverbs_qp_attr qp_attr;
		struct rdma_ucm_event_resp event;
	} out;
};

#define refuse_state(id, action)                                                                   \
	refuse(EINVAL, "rdma_cm id %u cannot " action " in its present state", (id)->handle)

/* id.c */
int ucma_create_id(struct ucma_call *call);
int ucma_destroy_id(struct ucma_call *call);
int ucma_set_option(struct ucma_call *call);

/* events.c */
int ucma_write_event(struct ucma_call *call);

/* resolve.c */
int ucma_bind(struct ucma_call *call);
int ucma_listen(struct ucma_call *call);
int ucma_resolve_address(struct ucma_call *call);
int ucma_resolve_route(struct ucma_call *call);

/* connect.c */
int ucma_connect(struct ucma_call *call);
int ucma_accept(struct ucma_call *call);
int ucma_reject(struct ucma_call *call);
int ucma_disconnect(struct ucma_call *call);
int ucma_notify(struct ucma_call *call);

/* query.c */
int ucma_query_route(struct ucma_call *call);
int ucma_init_qp_attr(struct ucma_call *call);

/* any_family.c */
int ucma_bind_any(struct ucma_call *call);
int ucma_resolve_any(struct ucma_call *call);
int ucma_join_any(struct ucma_call *call);
int ucma_query_any(struct ucma_call *call);

/* multicast.c */
int ucma_join(struct ucma_call *call);
int ucma_leave(struct ucma_call *call);

static inline int ucma_require_datagrams(const struct cm_device *device)
{
	const struct nic_config *config = device->config;

	return features_require(config, NIC_FEATURE_UD)
		       ? 0
		       : refuse(EOPNOTSUPP, "%s has no UD QPs", config->name);
}
