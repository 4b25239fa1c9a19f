/* Putting an adapter on its fabric. */
#pragma once

#include "fabric/port.h"
#include "nic/driver.h"

/* `port` has its ops and slot count; the rest comes from the adapter. Returns 0 or -errno. */
int nic_open_port(const struct nic *nic, struct port *port);
