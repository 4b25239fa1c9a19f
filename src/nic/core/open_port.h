/* Putting an adapter on its fabric. */
#pragma once

#include "link/port.h"
#include "nic/core/driver.h"

/* The caller sets `port`'s ops and slot count; this fills in the rest. Returns 0 or -errno. */
int nic_open_port(struct nic *nic, struct port *port);

/*
 * Converts a QP's id in the device to the index for its QP number, and records that index as used
 * (rundir/numbering.h). The caller reduces the result modulo its QP limit.
 */
uint32_t nic_use_qp_index(const struct nic *nic, const struct port *port, uint32_t id);
