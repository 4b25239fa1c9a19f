/*
 * Under `--check`: tells the checker what rings do not carry, such as a request's wr_id and call
 * stack, and when the program saw a completion. No result is changed. These take the engine's lock.
 */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

typedef int post_send_fn(struct ibv_qp *, struct ibv_send_wr *, struct ibv_send_wr **);
typedef int post_recv_fn(struct ibv_qp *, struct ibv_recv_wr *, struct ibv_recv_wr **);
typedef int post_srq_recv_fn(struct ibv_srq *, struct ibv_recv_wr *, struct ibv_recv_wr **);

/* Each calls the provider's function, and returns what that does. */
int checked_post_send(post_send_fn *provider, struct ibv_qp *user, struct ibv_send_wr *list,
		      struct ibv_send_wr **bad);
int checked_post_recv(post_recv_fn *provider, struct ibv_qp *user, struct ibv_recv_wr *list,
		      struct ibv_recv_wr **bad);
int checked_post_srq_recv(post_srq_recv_fn *provider, struct ibv_srq *user,
			  struct ibv_recv_wr *list, struct ibv_recv_wr **bad);

/* Before ibv_bind_mw(), and after it if it has failed. */
void checked_bind_start(const struct ibv_qp *user, uint64_t wr_id);
void checked_bind_drop(const struct ibv_qp *user);

/* A batch of ibv_wr_*() calls starts, gains a request, or is dropped. `error` is 0 for an abort. */
void checked_batch_start(void);
void checked_batch_add(const struct ibv_qp_ex *user);
void checked_batch_drop(const struct ibv_qp_ex *user, int error);

/* Called before a CQ is armed. */
void checked_arm(uint32_t cq_handle, bool is_solicited_only);

/* Called with the completions, if any, that a poll is about to return to the program. */
void checked_poll(uint32_t cq_handle, const struct ibv_wc *wcs, int count);
/* Whether checked_poll() will be told of every completion that the program takes from the CQ. */
void checked_cq_set_wrapped(uint32_t cq_handle, bool is_wrapped);
