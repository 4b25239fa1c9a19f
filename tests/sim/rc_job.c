#include "sim/rc_job.h"

#include "sim/trace.h"
#include "support/bytes.h"
#include "support/suite.h"

enum {
	ALL_RIGHTS = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ |
		     IB_ACCESS_REMOTE_ATOMIC | IB_ACCESS_FLUSH,
};

static uint64_t address_of(uint32_t key)
{
	return (uint64_t)(key + 1) << 32;
}

static enum ib_status resolve(const struct ib_memory *base, struct ib_sge span,
			      enum ib_access access, void **bytes)
{
	const struct job_memory *memory = container_of(base, struct job_memory, base);
	uint64_t offset = span.address - address_of(span.key);
	const struct job_region *region;

	assert_true(span.length);
	if (span.key >= memory->count || !memory->regions[span.key].bytes)
		return IB_LOCAL_KEY;
	region = &memory->regions[span.key];
	if (offset > region->length || span.length > region->length - offset)
		return IB_LOCAL_RANGE;
	if ((region->access & access) != access)
		return IB_LOCAL_RIGHTS;
	*bytes = region->bytes + offset;
	return IB_OK;
}

void job_memory_init(struct job_memory *memory)
{
	memory->base.resolve = resolve;
}

/* Each part takes a third of what is left, so that a short buffer has empty ones. */
static struct job_buffer make_buffer(struct job_memory *memory, uint32_t length, unsigned count,
				     uint32_t unit, uint32_t skew)
{
	struct job_buffer buffer = { .count = count };

	assert_true(count <= JOB_SGE_LIMIT && memory->count + count <= JOB_REGION_LIMIT);
	for (unsigned i = 0; i < count; i++) {
		uint32_t part = i + 1 == count ? length : length / 3 / unit * unit;
		uint32_t key = memory->count++;
		uint8_t *bytes = suite_alloc(skew + part);

		buffer.bytes[i] = bytes + skew;
		buffer.sges[i] = (struct ib_sge){ address_of(key) + skew, part, key };
		memory->regions[key] = (struct job_region){ bytes, skew + part, ALL_RIGHTS };
		length -= part;
	}
	return buffer;
}

void job_counter_init(struct job_counter *counter, struct job_memory *memory)
{
	counter->word = make_buffer(memory, sizeof(uint64_t), 1, 1, 0);
}

static bool fetches(const struct job *job)
{
	return job->plan.operation >= IB_READ && job->plan.operation <= IB_FETCH_ADD;
}

static void fill_source(const struct job *job)
{
	const struct job_buffer *source = fetches(job) ? &job->target : &job->local;
	const uint8_t *from = job->original;

	for (unsigned i = 0; i < source->count; from += source->sges[i++].length)
		memcpy(source->bytes[i], from, source->sges[i].length);
}

/* A flawed atomic gets a word of its own, so that the flaw is not the counter's. */
static void aim_atomic(struct job *job, struct job_counter *counter, struct ib_request *request)
{
	memcpy(job->original, &counter->atomics, sizeof(counter->atomics));
	if (job->plan.flaw == FLAW_NONE)
		job->target = counter->word;
	request->compare = counter->atomics++;
	request->operand = job->plan.operation == IB_FETCH_ADD ? 1 : counter->atomics;
}

static void apply_flaw(struct job_memory *memory, struct job *job)
{
	struct ib_sge *last = &job->target.sges[job->target.count - 1];
	struct job_region *target = &memory->regions[last->key];

	switch (job->plan.flaw) {
	case FLAW_LOCAL_KEY:
		memory->regions[job->local.sges[job->local.count - 1].key].bytes = NULL;
		break;
	case FLAW_TARGET_KEY:
		target->bytes = NULL;
		break;
	case FLAW_TARGET_LENGTH:
		target->length--;
		last->length--;
		break;
	case FLAW_TARGET_RIGHTS:
		target->access = 0;
		break;
	default:
		break;
	}
}

struct job *job_create(struct job_memory *memory, struct job_counter *counter, struct job_plan plan,
		       struct ib_request *request)
{
	struct job *job = suite_alloc(sizeof(*job));
	bool is_atomic = plan.operation == IB_COMPARE_SWAP || plan.operation == IB_FETCH_ADD;
	bool has_sges = plan.operation < IB_ATOMIC_WRITE;

	assert_in_range(plan.operation, 0, JOB_OPERATIONS - 1);
	if (is_atomic || plan.operation == IB_ATOMIC_WRITE)
		plan.length = sizeof(uint64_t);
	if (!has_sges && plan.flaw == FLAW_LOCAL_KEY)
		plan.flaw = FLAW_NONE;
	job->plan = plan;
	job->original = suite_alloc(plan.length);
	job->local = make_buffer(memory, plan.length, 1 + plan.extra_sges, MAX_OF(plan.sge_unit, 1),
				 plan.local_skew);
	/* A receive is cut differently from its send. */
	job->target = make_buffer(memory, plan.length,
				  job_is_send(job) ? JOB_SGE_LIMIT - plan.extra_sges : 1, 1,
				  plan.target_skew);
	if (is_atomic) {
		aim_atomic(job, counter, request);
	} else if (plan.operation == IB_FLUSH) {
		/* Its target must stay as it is: zeroed, like `original`. */
		request->immediate = JOB_FETH;
	} else {
		pattern_fill(job->original, plan.length, memory->count);
		fill_source(job);
	}
	if (plan.operation == IB_ATOMIC_WRITE)
		memcpy(&request->operand, job->original, sizeof(request->operand));
	apply_flaw(memory, job);

	request->operation = (uint8_t)plan.operation;
	request->length = plan.length;
	request->remote_address = job->target.sges[0].address;
	request->rkey = job->target.sges[0].key;
	request->is_fenced = plan.is_fenced;
	request->is_solicited = plan.is_solicited;
	request->status = plan.flaw == FLAW_MALFORMED ? IB_MALFORMED_WORK : IB_OK;
	request->sge_count = has_sges ? (uint8_t)job->local.count : 0;
	memcpy(request->sges, job->local.sges, request->sge_count * sizeof(request->sges[0]));
	return job;
}

enum ib_status job_planned_error(const struct job *job)
{
	switch (job->plan.flaw) {
	case FLAW_NONE:
		return IB_OK;
	case FLAW_MALFORMED:
		return IB_MALFORMED_WORK;
	case FLAW_LOCAL_KEY:
		return IB_LOCAL_KEY;
	case FLAW_TARGET_LENGTH:
		return job_is_send(job) ? IB_REM_INV_REQ_ERR : IB_REM_ACCESS_ERR;
	default:
		return job_is_send(job) ? IB_REM_OP_ERR : IB_REM_ACCESS_ERR;
	}
}

static bool compare_destination(const struct job *job, bool may_be_partial)
{
	const struct job_buffer *buffer = fetches(job) ? &job->local : &job->target;
	const uint8_t *original = job->original;

	for (unsigned i = 0; i < buffer->count; original += buffer->sges[i++].length) {
		uint32_t length = buffer->sges[i].length;

		if (memcmp(buffer->bytes[i], original, length) != 0 &&
		    !(may_be_partial && sim_is_partial_copy(buffer->bytes[i], original, length)))
			return false;
	}
	return true;
}

bool job_has_arrived(const struct job *job)
{
	return compare_destination(job, false);
}

bool job_has_no_wrong_byte(const struct job *job)
{
	return compare_destination(job, true);
}

void job_poison_source(const struct job *job)
{
	for (unsigned i = 0; !fetches(job) && i < job->local.count; i++)
		memset(job->local.bytes[i], SIM_POISON, job->local.sges[i].length);
}
