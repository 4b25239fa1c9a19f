/*
 * `--pcap`, as a program's process sees it. Each packet goes as one datagram to the run's recorder,
 * which alone writes the file: a process that is killed in the middle of a write() would leave half
 * a block in it. If the recorder goes or stalls, capturing ends and the program carries on.
 *
 * A packet is captured as it is sent. It is captured as it arrives only if its sender is not known
 * to have done so, or if the device drops it.
 */
#pragma once

#include "link/packet.h"
#include "rundir/address.h"

struct link;
struct port;

enum {
	CAPTURE_PAYLOAD_LIMIT = 64 * 1024,
	CAPTURE_NOT_DROPPED = COUNTER_LIMIT,
};

enum capture_direction {
	CAPTURE_SENT,
	CAPTURE_RECEIVED,
	CAPTURE_RECEIVED_BY_UDP, /* only the recorder can tell if that was from the same run */
};

/* The packet's header and payload follow. */
struct capture_record {
	uint64_t time_ns;
	struct fabric_address own;
	struct fabric_address peer;
	uint8_t direction; /* enum capture_direction */
	uint8_t drop;      /* the counter that names the reason, or CAPTURE_NOT_DROPPED */
	uint8_t header_length;
	uint8_t reserved[3];
};

/* Owned by its port. */
struct capture;

/* For the recorder. Returns its socket, which does not block, or -errno. */
int capture_listen(const struct fabric_config *fabric);

/* Sets port->capture, to NULL if the run has no recorder. */
void capture_open(struct port *port);
void capture_close(struct port *port);

/* For a new link of a port that captures. */
void capture_attach(struct link *link);

/* For a link that is_captured: transmits, and captures the packet if there was room for it. */
bool capture_transmit(struct link *link, const struct packet *packet,
		      bool (*transmit)(struct link *, const struct packet *));

/* For any link: a packet that will never be transmitted. */
void capture_dropped(struct link *link, const struct packet *packet, enum common_counter reason);
