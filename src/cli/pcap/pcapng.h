/* A pcapng file with one writer. The file never ends in a partial block, even on a full disk. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum pcapng_link_type {
	LINKTYPE_ETHERNET = 1,
	LINKTYPE_IPV6 = 229,
	LINKTYPE_NAMED_DISSECTOR = 252, /* Wireshark's "upper PDU" */
};

enum {
	PCAPNG_FRAME_LIMIT = 128 * 1024,
	PCAPNG_TEXT_LIMIT = 128,
};

struct pcapng {
	int fd;
	int err;       /* the first failure, after which nothing is written */
	off_t written; /* bytes */
	size_t buffered;
	uint8_t buffer[4 * PCAPNG_FRAME_LIMIT];
};

struct pcapng_packet {
	uint32_t interface; /* index, in the order of pcapng_add_interface() */
	uint64_t time_ns;   /* since 1970 */
	bool is_inbound;
	char comment[PCAPNG_TEXT_LIMIT]; /* may be empty */
};

/* `fd` is at the start of an empty file, or is a pipe. */
void pcapng_begin(struct pcapng *file, int fd);
void pcapng_add_interface(struct pcapng *file, enum pcapng_link_type type, const char *name,
			  const char *description);
void pcapng_add_packet(struct pcapng *file, const struct pcapng_packet *packet, const void *frame,
		       size_t length);

/* Returns 0, or the first -errno of any write. */
int pcapng_flush(struct pcapng *file);
