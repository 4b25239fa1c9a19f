/*
 * libverbsim-hooks.so adds the doorbell calls to the system's own rdma-core, so that the program's
 * threads run the devices, as they do with a built-in provider. It changes no verb's result.
 *
 * A program can bypass any hook with dlopen() and dlvsym(). So the hooks promise to report posts
 * only for the QPs whose creation they saw. The device polls other QPs' doorbells, which is slower.
 *
 * This header is for the files that wrap one adapter's direct verbs.
 */
#pragma once

#include <infiniband/verbs.h>

/*
 * Call these before and after each verb that makes a QP. `attr` is NULL unless the verb is
 * extended.
 */
void hooks_expect_qp(struct ibv_context *context);
struct ibv_qp *hooks_adopt_qp(struct ibv_context *context, struct ibv_qp *qp,
			      const struct ibv_qp_init_attr_ex *attr);

/* Like hooks_adopt_qp(), it accepts NULL, keeps errno and returns the object. */
struct ibv_cq_ex *hooks_adopt_cq(struct ibv_cq_ex *cq);
