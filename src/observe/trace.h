/*
 * `--trace`, as a program's process sees it. All of a run's processes append records to one mapped
 * file, runs/RUN_NAME/trace, so nothing is lost when one is killed. The command makes the timeline
 * from them once the run has ended. Adding a record needs no lock.
 */
#pragma once

#include <stdatomic.h>

#include "rundir/address.h"
#include "rundir/config.h"

enum {
	TRACE_RECORD_LIMIT = 200000, /* later ones are only counted */
	TRACE_TEXT_SIZE = 32,
	TRACE_SRQ_BIT = 1 << 24, /* marks an SRQ's handle in place of a QP number */
	TRACE_NO_QP = 1 << 25,
};

/* The comments say what `value`, `number` and `text` hold. */
enum trace_kind {
	TRACE_UNWRITTEN,
	TRACE_QUEUE_MADE,     /* -, the QP's type, the program's name */
	TRACE_STATE_CHANGED,  /* -, the state; with the peer, if it is connected */
	TRACE_QUEUE_EMPTIED,  /* reset or destroyed */
	TRACE_SEND_POSTED,    /* wr_id */
	TRACE_RECEIVE_POSTED, /* wr_id */
	TRACE_WITHDRAWN,      /* the post failed */
	TRACE_BEGUN,          /* length, -, operation */
	TRACE_DONE,           /* whether it gives a completion, the CQ if its polls are traced */
	TRACE_POLLED,         /* wr_id, the CQ, the status */
	TRACE_PACKET_SENT,    /* whether it is resent, PSN, opcode */
	TRACE_PACKET_ARRIVED, /* -, PSN, opcode */
	TRACE_FAULT,          /* the spec's number; for a packet, also its PSN and opcode */
	TRACE_FINDING,        /* -, -, its name */
	TRACE_KIND_COUNT,
};

struct trace_record {
	uint64_t time_ns;
	uint64_t value;
	uint32_t number;
	uint32_t span; /* what trace_add() returned for the request's post */
	int32_t pid;
	uint32_t qpn; /* TRACE_NO_QP for a packet whose header does not name its sender */
	uint32_t peer_qpn;
	struct fabric_address own;
	struct fabric_address peer;
	char text[TRACE_TEXT_SIZE];
	uint8_t kind; /* enum trace_kind; stored last */
};

struct trace_file {
	_Atomic uint64_t count;
	struct trace_record records[TRACE_RECORD_LIMIT];
};

/* NULL unless this process is being traced. */
extern struct trace_file *trace_file;

/* Maps the run's file. The command does so first, which makes it. Returns 0 or -errno. */
int trace_start(const struct fabric_config *fabric);

/*
 * Adds the record, with that text, which may be NULL. Fills in the process and the time, unless
 * they are set. Returns the record's index plus 1, or 0 if the file is full.
 */
uint32_t trace_add(struct trace_record record, const char *text);
