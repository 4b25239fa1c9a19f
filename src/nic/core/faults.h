/* How each model shows the faults of `--fault`, and what its device asks about them. */
#pragma once

#include "link/faults/set.h"
#include "nic/core/driver.h"
#include "util/bits.h"

/* A way in which a send queue's request can end. */
struct nic_failure {
	const char *name;  /* of the status, without IBV_WC_ */
	unsigned code;     /* the device's own for it; not 0 */
	bool needs_answer; /* so only a reliable QP has it */
};

/* As sysfs and ibv_port_attr number them. */
enum nic_physical_state {
	NIC_PHYSICAL_POLLING = 2,
	NIC_PHYSICAL_DISABLED = 3,
	NIC_PHYSICAL_LINK_UP = 5,
};

struct nic_fault_traits {
	const struct packet_labeler *labeler;
	const struct nic_failure *failures;
	size_t failure_count;
	/* NIC_PHYSICAL_LINK_UP if the driver never learns of it, and so raises no event. */
	enum nic_physical_state state_without_link;
	bool reports_fatal_on_each_qp;
};

unsigned nic_draw_failure(struct nic *nic, bool is_reliable);

/* Once for each request of a send queue: the code with which it must fail, unsent, or 0. */
static inline unsigned nic_forced_failure(struct nic *nic, bool is_reliable)
{
	return unlikely(fault_set_has(nic->faults, FAULT_STATUS))
		       ? nic_draw_failure(nic, is_reliable)
		       : 0;
}
