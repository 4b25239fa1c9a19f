/* A work request of InfiniBand's, with the memory at both its ends and what must become of it. */
#pragma once

#include "transport/ib/work.h"

enum {
	JOB_SGE_LIMIT = 4,
	JOB_REGION_LIMIT = 2048,
	/* How many of enum ib_operation a transport sees, and how many of those hfi1 has. */
	JOB_OPERATIONS = IB_BIND_MW,
	JOB_HFI1_OPERATIONS = IB_ATOMIC_WRITE,
	JOB_FETH = 0x01, /* a flush is for global visibility, of its range */
};

struct job_region {
	uint8_t *bytes; /* NULL once deregistered */
	uint32_t length;
	uint16_t access;
};

/* A key is an index. Each buffer is a region and an allocation of its own. */
struct job_memory {
	struct ib_memory base;
	unsigned count;
	struct job_region regions[JOB_REGION_LIMIT];
};

enum job_flaw {
	FLAW_NONE,
	FLAW_MALFORMED,
	FLAW_LOCAL_KEY,
	FLAW_TARGET_KEY, /* the target of a send is its receive */
	FLAW_TARGET_LENGTH,
	FLAW_TARGET_RIGHTS,
	FLAW_COUNT,
};

struct job_plan {
	enum ib_operation operation;
	uint32_t length;
	unsigned extra_sges;
	uint32_t sge_unit;   /* the local SGEs are cut at multiples of this, if it is set */
	uint16_t local_skew; /* added to the addresses, which are otherwise aligned */
	uint16_t target_skew;
	enum job_flaw flaw; /* needs a length */
	bool is_fenced;
	bool is_solicited;
};

struct job_buffer {
	unsigned count;
	struct ib_sge sges[JOB_SGE_LIMIT];
	uint8_t *bytes[JOB_SGE_LIMIT];
};

struct job {
	struct job_plan plan;
	uint8_t *original; /* what is to arrive */
	struct job_buffer local;
	struct job_buffer target;
	bool is_complete;
	bool is_received;
	enum ib_status fault;
	enum ib_status receive_error;
};

/* A word that each of a QP's atomics raises by one, so that one done twice or out of turn shows. */
struct job_counter {
	struct job_buffer word;
	uint64_t atomics;
};

/* Both arguments are zeroed. */
void job_memory_init(struct job_memory *memory);
void job_counter_init(struct job_counter *counter, struct job_memory *memory);

/* It lasts for the test. Fills in `request`, which has room for 1 + plan.extra_sges SGEs. */
struct job *job_create(struct job_memory *memory, struct job_counter *counter, struct job_plan plan,
		       struct ib_request *request);

static inline bool job_is_send(const struct job *job)
{
	return job->plan.operation < IB_WRITE;
}

static inline bool job_needs_receive(const struct job *job)
{
	return job_is_send(job) || job->plan.operation == IB_WRITE_WITH_IMM;
}

/* What the requester reports, unless something else goes wrong first. */
enum ib_status job_planned_error(const struct job *job);

bool job_has_arrived(const struct job *job);
bool job_has_no_wrong_byte(const struct job *job);

/* The program has its buffers back, and changes what it sent. */
void job_poison_source(const struct job *job);
