/* Completion counters, as the kernel layer and a driver both see them. The numbers are Linux's. */
#pragma once

#include "nic/core/buffer.h"

/* A counter holds two counts. */
enum nic_count {
	NIC_COUNT_COMPLETIONS,
	NIC_COUNT_ERRORS,
	NIC_COUNTS,
};

/* What a counter can be attached for. Each is the number of a bit in a mask of operations. */
enum nic_counted_op {
	NIC_COUNTED_SEND,
	NIC_COUNTED_RECV,
	NIC_COUNTED_READ,
	NIC_COUNTED_REMOTE_READ,
	NIC_COUNTED_WRITE,
	NIC_COUNTED_REMOTE_WRITE,
	NIC_COUNTED_OPS,
};

enum {
	NIC_ALL_COUNTED_OPS = (1 << NIC_COUNTED_OPS) - 1
};

struct nic_comp_cntr {
	struct nic_context *context;
};

struct nic_comp_cntr_caps {
	uint64_t max_value;
	uint32_t max_counters;
	uint32_t op_mask;
};

struct nic_count_change {
	enum nic_count count;
	bool adds; /* or else it sets the count */
	uint64_t value;
};
