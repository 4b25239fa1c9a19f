/* How an adapter model reports the faults of `--fault`, and the faults that fail work requests. */
#pragma once

#include <stddef.h>

#include "fault/set.h"

/* A completion status that `--fault status=` can force on a request. */
struct fault_status {
	const char *name;    /* without IBV_WC_ */
	unsigned code;       /* the device's own code for it; not 0 */
	bool needs_response; /* it comes from the peer, so only a reliable QP can have it */
};

/* As sysfs and ibv_port_attr number them. */
enum port_physical_state {
	PORT_PHYSICAL_POLLING = 2,
	PORT_PHYSICAL_DISABLED = 3,
	PORT_PHYSICAL_LINK_UP = 5,
};

struct fault_traits {
	const struct packet_labeler *labeler;
	const struct fault_status *statuses;
	size_t status_count;
	/* PORT_PHYSICAL_LINK_UP if the driver never learns of a lost link, and raises no event. */
	enum port_physical_state state_without_link;
	bool reports_fatal_on_each_qp;
};

/* Call once for each send WR. Returns the status with which it must fail unsent, or NULL. */
const struct fault_status *fault_draw_status(struct fault_set *set,
					     const struct fault_traits *traits, bool is_reliable,
					     const struct fault_qp *qp);
