/* What the files of the local link share, and ports use. */
#pragma once

#include "fabric/link.h"

extern const struct path_ops link_path_ops;

/* Past the faults. A packet for which no peer can be reached counts as sent, and is lost. */
bool link_transmit(struct link *link, const struct packet *packet);

/* Makes the peer's end of the socket readable. */
void link_wake_peer(const struct link *link);

/* Tries to reach the peer. Afterwards link->memory tells whether that worked. */
void link_connect(struct link *link);

/* Takes over a socket that the port has accepted. */
void link_accept(struct port *port, int fd);

/* Reads the peer's memory into `parts`, which hold as much as `reference`. Returns 0 or -errno. */
int link_read_peer(struct link *link, const struct ring_reference *reference,
		   const struct iovec *parts, unsigned count);

/* Sends what faults are still holding, and lets the device repeat what they may have lost. */
void link_say_farewell(struct link *link);

/* Tells the device, and frees the link. */
void link_destroy(struct link *link);
