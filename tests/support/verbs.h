/* Verbs that tests of any adapter need, with their checks built in. */
#pragma once

#include <infiniband/verbs.h>

/* The context is closed when the test ends, which frees whatever is left in it. */
struct ibv_context *device_open(const char *name);
struct ibv_context *device_open_with(const char *name,
				     struct ibv_context *(*open_device)(struct ibv_device *device));

/* From ports/1/hw_counters in sysfs, and from the device's own hw_counters. */
uint64_t port_counter(struct ibv_context *context, const char *name);
uint64_t device_counter(struct ibv_context *context, const char *name);

/* A transition that takes no attribute but the state. */
int qp_move(struct ibv_qp *qp, enum ibv_qp_state state);
struct ibv_qp_attr qp_query(struct ibv_qp *qp, int mask);

struct ibv_wc cq_next(struct ibv_cq *cq);
struct ibv_wc cq_next_success(struct ibv_cq *cq);
void assert_cq_stays_empty(struct ibv_cq *cq);

/* The CQ's next completion must be this one. */
struct ibv_wc expect_completion(struct ibv_cq *cq, uint64_t id, enum ibv_wc_status status);
void expect_failure(struct ibv_cq *cq, uint64_t id, enum ibv_wc_status status, uint32_t vendor_err);

/* Leaves the CQ on its next completion, for the caller to read and then ibv_end_poll(). */
void cq_start_next(struct ibv_cq_ex *cq);

/* Sleeps until the channel has an event, and acknowledges it. */
struct ibv_cq *channel_next(struct ibv_comp_channel *channel);

/* The context's next event must be of this type. Returns its element, once it is acknowledged. */
void *expect_async_event(struct ibv_context *context, enum ibv_event_type type);
void assert_no_async_event(struct ibv_context *context);
