/*
 * Over a network a CM message is sent to a host, and whichever process reads it must pass it to the
 * right one. That process need not use rdma_cm itself.
 */
#pragma once

#include "nic/ib/port/port.h"

/* The slot of the process that the message is for. Defaults to the port's own slot. */
unsigned cm_dispatch(const struct ib_port *port, const struct ib_packet *packet);
