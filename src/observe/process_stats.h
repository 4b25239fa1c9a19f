/*
 * What a process tells `verbsim stats` about its use of one adapter, in a mapped file in its run's
 * directory. The process locks the file for as long as it lives. Readers take no lock, never wait
 * and trust nothing, and may see a QP's entry half changed.
 */
#pragma once

#include <netinet/in.h>

#include "observe/counters.h"

enum {
	PROCESS_STATS_NAME_SIZE = 16,
	PROCESS_STATS_QP_LIMIT = 1 << 20,
};

struct process_stats_header {
	uint64_t version;
	uint64_t sampled_at_ns; /* when the QPs were last sampled; 0 if they need no sampling */
	uint64_t counters_id;
	struct in6_addr host;
	int32_t host_number; /* N for hostN, or -1 in a run without --hosts */
	struct fabric_address adapter;
	int32_t pid; /* found by each reader; 0 if the process is hidden in another PID namespace */
	char command[PROCESS_STATS_NAME_SIZE];
	char model[PROCESS_STATS_NAME_SIZE];
	char device[PROCESS_STATS_NAME_SIZE];
};

enum process_stats_flag {
	PROCESS_STATS_IN_USE = 1 << 0,
	PROCESS_STATS_HAS_SRQ = 1 << 1,
	PROCESS_STATS_HAS_PEER = 1 << 2,
	PROCESS_STATS_PEER_HAS_GID = 1 << 3,
};

struct process_stats_qp {
	uint8_t flags; /* enum process_stats_flag */
	uint8_t type;  /* enum ibv_qp_type */
	uint8_t state; /* enum ibv_qp_state */
	uint32_t qpn;
	uint32_t sends;
	uint32_t send_limit;
	uint32_t receives;
	uint32_t receive_limit;
	uint32_t first_sq_psn; /* as modify_qp set them */
	uint32_t first_rq_psn;
	uint32_t peer_qpn;
	uint16_t peer_lid;
	struct in6_addr peer_gid;
};

struct process_stats_file {
	struct process_stats_header header;
	struct process_stats_qp qps[];
};

struct process_stats {
	struct process_stats_file *file; /* NULL while closed. It moves as it grows */
	uint32_t capacity;
	int fd;
	uint64_t id;
};

/* Open fills in the header's version. Both functions return 0 or -errno. */
int process_stats_open(struct process_stats *process_stats, const struct fabric_config *fabric,
		       const struct process_stats_header *header);
int process_stats_reserve(struct process_stats *process_stats, uint32_t qp_count);

/* Both do nothing if the file is closed. process_stats_abandon() is for a forked child. */
void process_stats_close(struct process_stats *process_stats, const struct fabric_config *fabric);
void process_stats_abandon(struct process_stats *process_stats);

/* A reader's own copy. Its names are NUL-terminated and printable, and it has only QPs in use. */
struct process_stats_copy {
	struct process_stats_header header;
	struct counters counters;
	char run_name[sizeof(((struct fabric_config *)NULL)->run_name)];
	struct process_stats_qp *qps;
	size_t qp_count;
};

/* Copies the statistics files of a fabric's live processes. Returns how many, or -ENOMEM. */
ssize_t all_process_stats_read(const char *directory, struct process_stats_copy **copies);
void all_process_stats_free(struct process_stats_copy *copies, size_t count);
