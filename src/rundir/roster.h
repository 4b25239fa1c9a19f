/*
 * What a process tells `verbsim stats` about its use of one adapter, in a mapped file in its run's
 * directory. The process locks the file for as long as it lives. Readers take no lock, never wait
 * and trust nothing, and may see a QP's entry half changed.
 */
#pragma once

#include <netinet/in.h>

#include "rundir/counters.h"

enum {
	ROSTER_NAME_SIZE = 16,
	ROSTER_QP_LIMIT = 1 << 20,
};

struct roster_header {
	uint64_t version;
	uint64_t sampled_at_ns; /* when QPs were last looked at; 0 if they need no looking at */
	uint64_t counters_id;
	struct in6_addr host;
	struct fabric_address adapter;
	int32_t pid; /* found by each reader; 0 if the process is hidden in another PID namespace */
	char command[ROSTER_NAME_SIZE];
	char model[ROSTER_NAME_SIZE];
	char device[ROSTER_NAME_SIZE];
};

enum roster_flag {
	ROSTER_IN_USE = 1 << 0,
	ROSTER_HAS_SRQ = 1 << 1,
	ROSTER_HAS_PEER = 1 << 2,
	ROSTER_PEER_HAS_GID = 1 << 3,
};

struct roster_qp {
	uint8_t flags; /* enum roster_flag */
	uint8_t type;  /* enum ibv_qp_type */
	uint8_t state; /* enum ibv_qp_state */
	uint32_t qpn;
	uint32_t sends;
	uint32_t send_limit;
	uint32_t receives;
	uint32_t receive_limit;
	uint32_t peer_qpn;
	uint16_t peer_lid;
	struct in6_addr peer_gid;
};

struct roster_file {
	struct roster_header header;
	struct roster_qp qps[];
};

struct roster {
	struct roster_file *file; /* NULL while closed. It moves as it grows */
	uint32_t capacity;
	int fd;
	uint64_t id;
};

/* The header's version is filled in here. Both return 0 or -errno. */
int roster_open(struct roster *roster, const struct fabric_config *fabric,
		const struct roster_header *header);
int roster_reserve(struct roster *roster, uint32_t qp_count);

/* Both are harmless on a closed roster. The second is for a forked child. */
void roster_close(struct roster *roster, const struct fabric_config *fabric);
void roster_abandon(struct roster *roster);

/* A reader's own copy, with its names ended and printable, and only the entries in use. */
struct roster_copy {
	struct roster_header header;
	struct counters counters;
	struct roster_qp *qps;
	size_t qp_count;
};

/* Copies the rosters of a fabric's live processes. Returns how many, or -ENOMEM. */
ssize_t rosters_read(const char *directory, struct roster_copy **copies);
void rosters_free(struct roster_copy *copies, size_t count);
