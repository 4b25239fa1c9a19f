/* The checker's picture of registered memory, which remembers regions for a while after they go. */
#pragma once

#include "check/finding.h"
#include "pin/pin.h"
#include "transport/ib/work.h"

/* Both are only compared. */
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
	const struct pin *pin; /* until it is deregistered */
};

/* For the kernel layer. Each is called on the program's thread, and once the driver has agreed. */
void check_mr_added(const struct check_mr *region);
/* Before the driver fails the requests that use it. */
void check_mr_removed(const void *adapter, uint32_t key);

/* For the devices. */
void check_mr_invalidated(const void *adapter, uint32_t key);

struct check_access {
	const void *pd;
	uint32_t key;
	uint32_t rights; /* enum ib_access */
	uint64_t address;
	uint64_t length;
};

/* Every look-up of a key, but for local reading. `bytes` is where it led, or NULL if it was
 * refused. */
void check_access_made(const struct check_access *access, const void *bytes);

/* For an access that is allowed. Reports it, and is false, if the program has unmapped the bytes.
 */
bool check_access_is_mapped(const void *adapter, const struct check_access *access);

/* The rest is for the checker itself. */

/* Where the access leads, even once a peer has invalidated its key; or NULL. May be indirect. */
const void *regions_resolve(const void *adapter, const struct check_access *access);

/* If the access is not allowed, gives the finding its rule and adds why. */
bool regions_find_fault(const void *adapter, const struct check_access *access,
			struct finding *finding);

/* The same for the first bad SGE of a list. */
bool regions_find_bad_sge(struct check_domain domain, struct ib_sge_list list, uint32_t rights,
			  struct finding *finding);

/* The last that a peer was refused in that PD, or NULL. Gives it only once. */
const struct check_access *regions_take_refusal(const void *pd);

/* Whether a live region has that byte, which the adapter has found unmapped. Reports it if so. */
bool regions_report_unmapped(uintptr_t address);

/* A count of the times that adapters have written to memory. */
uint64_t regions_write_count(void);

/* Whether any write since that count went to these bytes, as far as can still be ruled out. */
bool regions_may_have_written(uint64_t since, struct iovec bytes);

static inline bool bytes_overlap(struct iovec one, struct iovec other)
{
	uintptr_t start = (uintptr_t)one.iov_base;
	uintptr_t other_start = (uintptr_t)other.iov_base;

	return start < other_start + other.iov_len && other_start < start + one.iov_len;
}

static inline struct check_access access_of_sge(const void *pd, struct ib_sge sge, uint32_t rights)
{
	return (struct check_access){ pd, sge.key, rights, sge.address, sge.length };
}

void mrs_forget_all(void);
