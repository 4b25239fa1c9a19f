#include "kernel/uverbs/locked_memory.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>

#include "check/check.h"
#include "check/finding.h"
#include "fault/set.h"
#include "kernel/memory/user_memory.h"
#include "kernel/uverbs/context.h"
#include "pin/pages.h"
#include "util/log.h"

/* A fault's limit is for one adapter, and RLIMIT_MEMLOCK is for all together. */
static uint64_t by_adapter[NIC_POSITION_LIMIT];
static uint64_t total;

static void compare_with_rlimit(const struct object *object)
{
	static bool has_noted;
	struct finding finding = { .rule = RULE_MEMLOCK };
	struct rlimit limit;

	if (has_noted || getrlimit(RLIMIT_MEMLOCK, &limit) || total <= limit.rlim_cur)
		return;
	has_noted = true;
	finding.site = stack_here();
	finding_add(&finding,
		    "with this %s of %s, the process would have %" PRIu64
		    " KiB locked, and `ulimit -l` is %" PRIu64,
		    object->type->name, object->context->config->name, total >> 10,
		    (uint64_t)limit.rlim_cur >> 10);
	finding_report(&finding);
}

int locked_memory_add(struct object *object, uint64_t address, uint64_t length)
{
	const struct nic *nic = object->context->device.nic;
	uint64_t *locked = &by_adapter[nic->config->position];
	/* Linux locks whole pages, and counts a page once for each object that covers it. */
	uint64_t bytes = page_ceiling(address % page_size() + length);
	uint64_t limit = fault_set_limit(nic->faults, FAULT_MEMLOCK);

	if (*locked + bytes > limit) {
		count_event(nic->counters, COUNTER_FAULT_FAILED_VERBS);
		fault_set_count_refusal(nic->faults, FAULT_MEMLOCK);
		return refuse(ENOMEM,
			      "with this %s, %" PRIu64
			      " bytes would be locked, over --fault memlock=%" PRIu64,
			      object->type->name, *locked + bytes, limit);
	}
	object->locked_bytes += bytes;
	*locked += bytes;
	total += bytes;
	if (check_is_on)
		compare_with_rlimit(object);
	return 0;
}

void locked_memory_release(struct object *object)
{
	by_adapter[object->context->config->position] -= object->locked_bytes;
	total -= object->locked_bytes;
	object->locked_bytes = 0;
}

/* The object that is being created is its context's newest. */
int locked_memory_pin_queue(const struct nic_context *device, uint64_t address, uint64_t size,
			    bool is_written)
{
	const struct context *context = container_of(device, struct context, device);
	int err = user_pin(address, size, is_written);

	return err ? err
		   : locked_memory_add(container_of(context->objects.next, struct object, link),
				       address, size);
}
