/* The checker's record of MRs and bound windows. It also remembers those that ended last. */
#pragma once

#include "check/finding.h"
#include "pin/pin.h"
#include "transport/ib/work.h"

/* These pointers are only compared, never dereferenced. */
struct check_domain {
	const void *adapter;
	const void *pd;
};

struct check_mr {
	struct check_domain domain;
	uint32_t key;
	uint32_t access; /* IBV_ACCESS_* */
	uint64_t iova;
	uint64_t start;
	uint64_t length;
	const struct pin *pin; /* valid until the MR is deregistered; NULL for a window */
	uint32_t bound_qpn;    /* the only QP that may use a type 2 window, or 0 */
};

/* For the kernel layer, which calls both on the program's thread. Add once the driver succeeds. */
void check_mr_added(const struct check_mr *mr);
/* Call before the driver fails the requests that use the MR. */
void check_mr_removed(const void *adapter, uint32_t key);

/* For the devices. */
void check_mr_invalidated(const void *adapter, uint32_t key);
/* `how` is a constant that completes "it was ...". */
void check_window_unbound(const void *adapter, uint32_t key, const char *how);

struct check_access {
	const void *pd;
	uint32_t key;
	uint32_t rights; /* enum ib_access */
	uint64_t address;
	uint64_t length;
	uint32_t qpn; /* of the QP that a refused remote access came to; otherwise 0 */
};

/* An access to an on-demand MR has passed its checks, but the memory is not mapped for it. */
void check_page_fault_failed(const struct check_access *access);

/*
 * Call for every key look-up, except for a local read. `bytes` is the resulting address, or NULL if
 * the access was refused.
 */
void check_access_made(const struct check_access *access, const void *bytes);

/*
 * For a permitted access. If the program has unmapped the memory, reports that and returns false.
 */
bool check_access_is_mapped(const void *adapter, const struct check_access *access);

/* The rest is for the checker itself. */

/*
 * The address that the access reaches, even if a peer has invalidated its key, or NULL. The address
 * may be indirect (pin/pin.h).
 */
const void *mrs_resolve(const void *adapter, const struct check_access *access);

/* If the access is not allowed, sets the finding's rule, appends the reason and returns true. */
bool mrs_find_violation(const void *adapter, const struct check_access *access,
			struct finding *finding);

/* The same for the first bad SGE of a list. */
bool mrs_find_bad_sge(struct check_domain domain, struct ib_sge_list list, uint32_t rights,
		      struct finding *finding);

/* Returns and forgets the last remote access that was refused, if it was in `pd`; or else NULL. */
const struct check_access *mrs_take_refusal(const void *pd, uint32_t qpn);

/* For an address that faulted: if a valid MR contains it, reports that and returns true. */
bool mrs_report_unmapped(uintptr_t address);

/* A count of the times that adapters have written to memory. */
uint64_t mrs_write_count(void);

/*
 * Whether an adapter has written to these bytes since mrs_write_count() returned `since`. Also true
 * if the log of writes no longer goes back that far.
 */
bool mrs_may_have_written(uint64_t since, struct iovec bytes);

static inline bool bytes_overlap(struct iovec one, struct iovec other)
{
	uintptr_t start = (uintptr_t)one.iov_base;
	uintptr_t other_start = (uintptr_t)other.iov_base;

	return start < other_start + other.iov_len && other_start < start + one.iov_len;
}

static inline struct check_access access_of_sge(const void *pd, struct ib_sge sge, uint32_t rights)
{
	return (struct check_access){ pd, sge.key, rights, sge.address, sge.length, 0 };
}

void mrs_forget_all(void);
