/*
 * `--pcap`, as a program's process sees it. Each packet goes as one datagram to the run's recorder,
 * which alone writes the file: a process that is killed in the middle of a write() would leave half
 * a block in it. If the recorder exits or stalls, capturing ends and the program carries on.
 */
#pragma once

#include <stdbool.h>
#include <sys/uio.h>

#include "observe/counters.h"

enum {
	CAPTURE_PAYLOAD_LIMIT = 64 * 1024,
	CAPTURE_NOT_DROPPED = COUNTER_LIMIT,
};

enum capture_direction {
	CAPTURE_SENT,
	CAPTURE_RECEIVED,
	CAPTURE_RECEIVED_BY_UDP, /* only the recorder knows if its run sent it */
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

/* A process's connection to the recorder. */
struct capture {
	int socket;
	bool has_ended;
	uint8_t gathered[CAPTURE_PAYLOAD_LIMIT]; /* for a payload that is not in one piece */
};

/* For the recorder. Returns its socket, which does not block, or -errno. */
int capture_listen(const struct fabric_config *fabric);

/* NULL if the run has no recorder, or it cannot be reached. capture_close() accepts NULL. */
struct capture *capture_open(const struct fabric_config *fabric);
void capture_close(struct capture *capture);

/* `parts` are a struct capture_record, the packet's header, and its payload. */
void capture_submit(struct capture *capture, struct iovec *parts, unsigned count);
