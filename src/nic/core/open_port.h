/* Putting an adapter on its fabric. */
#pragma once

#include "link/port.h"
#include "nic/core/driver.h"

/* `port` has its ops and slot count; the rest comes from the adapter. Returns 0 or -errno. */
int nic_open_port(struct nic *nic, struct port *port);

/* For the QP that the device knows by `id`: the index, before it wraps, for its QP number. */
uint32_t nic_use_qp_index(const struct nic *nic, const struct port *port, uint32_t id);
