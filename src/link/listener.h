/* The Unix socket at which a port is found by the others on its machine. */
#pragma once

#include "link/port.h"

/* For a port that has its slot. Returns 0 or -errno. */
int port_listen(struct port *port);
void port_stop_listening(struct port *port);

/*
 * Connects a socket to another port. Returns it; -ECONNREFUSED if the adapter has no process in
 * that slot; -EHOSTUNREACH if the fabric knows no such adapter; or another -errno.
 */
int port_dial(struct port *port, const struct fabric_address *address, unsigned slot);
