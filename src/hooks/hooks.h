/*
 * libverbsim-hooks.so makes the system's own rdma-core make the doorbell calls, so that its callers
 * drive the devices just as those of a built-in provider do. It changes no result.
 *
 * A program can pass any hook by, with dlopen() and dlvsym(). So posts are promised only for the
 * QPs that the hooks saw being made. The device watches the others' doorbells, which is slower.
 *
 * This header is for the files that wrap one adapter's direct verbs.
 */
#pragma once

#include <infiniband/verbs.h>

/* These go round each call that makes a QP. `attr` is NULL if the call has no extended form. */
void hooks_expect_qp(struct ibv_context *context);
struct ibv_qp *hooks_adopt_qp(struct ibv_context *context, struct ibv_qp *qp,
			      const struct ibv_qp_init_attr_ex *attr);

/* Like hooks_adopt_qp(), it accepts NULL, keeps errno and returns the object. */
struct ibv_cq_ex *hooks_adopt_cq(struct ibv_cq_ex *cq);
