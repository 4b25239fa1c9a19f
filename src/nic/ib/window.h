/*
 * Memory windows: a second R_Key for part of an MR, with rights of its own.
 *
 * A type 1 window serves every QP of its PD, and may be bound again at any time. A type 2 window
 * serves only the QP that bound it, and must be invalidated before it is bound again. It is of
 * type 2B: that QP may be destroyed meanwhile.
 *
 * A window's key is IB_WINDOW_KEY, its number, and a low byte that each bind chooses.
 */
#pragma once

#include "nic/core/mr.h"

/* No MR's key has this bit. */
#define IB_WINDOW_KEY (UINT32_C(1) << 27)

struct ib_device;

struct ib_bind {
	uint64_t address;
	uint64_t length;
	uint32_t lkey;       /* of the MR */
	uint32_t window_key; /* its low byte is ignored */
	uint32_t new_key;    /* only its low byte is used */
	uint32_t access;
};

int ib_alloc_mw(struct nic_pd *pd, enum ibv_mw_type type, struct nic_mw **created);
void ib_dealloc_mw(struct nic_mw *mw);

/* Each returns NULL if the operation is allowed, and otherwise says why not. */
const char *ib_check_bind(const struct nic_qp *qp, const struct ib_bind *bind);
const char *ib_check_invalidation(const struct nic_qp *qp, uint32_t key, bool is_remote);

/* These carry out an operation that has passed its check. */
void ib_bind(const struct nic_qp *qp, const struct ib_bind *bind);
void ib_invalidate(const struct nic_qp *qp, uint32_t key, bool is_remote);

/* For an MR that goes with its context, while it still has windows. */
void ib_unbind_windows(struct ib_device *device, const struct nic_mr *mr);

/* As mr_resolve(), for a window's key. */
void *ib_window_resolve(const struct nic_qp *qp, struct mr_span span, uint32_t access);
