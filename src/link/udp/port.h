/* A port's side towards the network: one socket, and the links that use it. */
#pragma once

#include "link/port.h"

/*
 * Called as an adapter opens, to do what a later setuid() or chroot() would prevent: sockets can
 * share a port only if one user made them all. Returns a socket for port->spare_udp_socket, or
 * -errno.
 */
int udp_port_prepare(const struct in6_addr *host);

/* Once the port has its slot: sets port->udp. Returns 0, or -errno after a warning. */
int udp_port_open(struct port *port);

/* The UDP parts of port_close(), port_abandon(), port_poll() and port_wake_for(). */
void udp_port_close(struct udp_port *udp);
void udp_port_abandon(struct udp_port *udp);
unsigned udp_port_poll(struct udp_port *udp);
bool udp_port_wake_for(struct udp_port *udp, enum link_wake wake);

/* Sends the ACK that is waiting for a packet to travel with, if there is one. */
void udp_port_flush(struct udp_port *udp);

/* Repeats recent responses for a few milliseconds, in case a peer lost the last one. */
void udp_port_linger(struct udp_port *udp, bool receives);

void udp_port_review_faults(struct udp_port *udp);

/* As link_create(). A link to an address that no host can have is silent. */
int udp_link_create(struct udp_port *udp, const struct fabric_address *address, unsigned slot,
		    struct link **created);
