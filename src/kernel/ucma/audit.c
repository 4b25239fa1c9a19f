#include "kernel/ucma/audit.h"

#include <pthread.h>
#include <rdma/rdma_cma.h>

#include "check/check.h"
#include "check/waits.h"
#include "engine/work.h"
#include "kernel/memory/user_memory.h"
#include "util/bits.h"

/* The start of what librdmacm keeps for an id, at the address that is its user handle. */
struct user_id {
	struct rdma_cm_id id;
	void *device;
	void *connect_data;
	size_t connect_length;
	int events_acknowledged;
	int connect_error;
	int is_synchronous;
	pthread_cond_t condition;
	pthread_mutex_t mutex;
	uint32_t handle;
};

/* The last destruction that may be waiting. */
static struct destruction {
	uint64_t user_handle; /* 0 if there is none */
	uint32_t handle;
	struct cm_event_history events;
	uint64_t time_ns;
	const struct stack *site;
} pending;

static const char *const event_names[] = {
	"ADDR_RESOLVED",     "ADDR_ERROR",       "ROUTE_RESOLVED", "ROUTE_ERROR",
	"CONNECT_REQUEST",   "CONNECT_RESPONSE", "CONNECT_ERROR",  "UNREACHABLE",
	"REJECTED",          "ESTABLISHED",      "DISCONNECTED",   "DEVICE_REMOVAL",
	"MULTICAST_JOIN",    "MULTICAST_ERROR",  "ADDR_CHANGE",    "TIMEWAIT_EXIT",
	"ADDRINFO_RESOLVED", "ADDRINFO_ERROR",   "USER",           "INTERNAL",
};

/* librdmacm itself acknowledges the event that a synchronous id holds. */
static int count_held(const struct destruction *destruction, struct user_id *user)
{
	if (user_read(user, destruction->user_handle, sizeof(*user)) ||
	    user->handle != destruction->handle)
		return 0;
	return (int)(destruction->events.reported - (uint32_t)user->events_acknowledged) -
	       (user->id.event != NULL);
}

/* Only a count is known, so the held events are taken to be the last ones. */
static void report(const struct destruction *destruction)
{
	struct finding finding = { .rule = RULE_UNACKNOWLEDGED_EVENTS, .site = destruction->site };
	struct user_id user;
	int held = count_held(destruction, &user);

	if (held <= 0)
		return;
	finding_add(&finding,
		    "rdma_destroy_id() blocks, since %d of the id's events %s unacknowledged; ",
		    held, held > 1 ? "are" : "is");
	finding_add(&finding, "the last that the program read %s", held > 1 ? "were" : "was");
	for (int age = MIN_OF(held, CM_LAST_EVENT_COUNT); age > 0; age--) {
		uint8_t event =
			destruction->events
				.last[(destruction->events.reported - age) % CM_LAST_EVENT_COUNT];

		/* For an id that has a QP, librdmacm turns the first of these into the second. */
		if (event == RDMA_CM_EVENT_CONNECT_RESPONSE)
			finding_add(&finding, " RDMA_CM_EVENT_CONNECT_RESPONSE or");
		finding_add(&finding, " RDMA_CM_EVENT_%s%s",
			    event_names[event == RDMA_CM_EVENT_CONNECT_RESPONSE
						? RDMA_CM_EVENT_ESTABLISHED
						: event % ARRAY_SIZE(event_names)],
			    age > 1 ? "," : "");
	}
	finding_report(&finding);
}

void cm_audit_destroy(uint64_t user_handle, uint32_t handle, const struct cm_event_history *events)
{
	struct destruction destruction = { user_handle, handle, *events,
					   .time_ns = clock_now_ns() };

	if (!check_is_on || !events->reported ||
	    count_held(&destruction, &(struct user_id){ 0 }) <= 0)
		return;
	destruction.site = stack_here();
	if (engine_program_has_threads())
		pending = destruction;
	else
		report(&destruction);
}

void cm_audit_look_again(uint64_t now_ns)
{
	if (!pending.user_handle || now_ns < pending.time_ns + WAIT_LIMIT_NS)
		return;
	report(&pending);
	pending.user_handle = 0;
}
