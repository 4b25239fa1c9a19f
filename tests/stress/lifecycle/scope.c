#include "stress/lifecycle/scope.h"

#include <setjmp.h>
#include <stdatomic.h>

#include "pair/must.h"

enum {
	DEFERRED_LIMIT = 128,
	WAIT_LIMIT_S = 30,
};

struct deferred {
	int (*destroy)(void *object);
	void *object;
	const char *origin;
};

int (*scope_injected_errno)(void);

static _Thread_local struct deferred deferred[DEFERRED_LIMIT];
static _Thread_local unsigned deferred_count;
static _Thread_local jmp_buf *outermost;

static void destroy_down_to(unsigned count)
{
	while (deferred_count > count) {
		const struct deferred *last = &deferred[--deferred_count];

		for (int error; (error = last->destroy(last->object));)
			scope_check_refusal(last->origin, error < 0 ? errno : error);
	}
}

bool scope_run(void (*body)(void *argument), void *argument)
{
	const unsigned inherited = deferred_count;
	jmp_buf beginning;

	if (!outermost) {
		outermost = &beginning;
		if (setjmp(beginning)) {
			outermost = NULL;
			destroy_down_to(0);
			return false;
		}
	}
	body(argument);
	destroy_down_to(inherited);
	if (outermost == &beginning)
		outermost = NULL;
	return true;
}

void scope_defer(int (*destroy)(void *object), void *object, const char *origin)
{
	if (deferred_count == DEFERRED_LIMIT)
		errx(EXIT_FAILURE, "a scope has more than %d objects", DEFERRED_LIMIT);
	deferred[deferred_count++] = (struct deferred){ destroy, object, origin };
}

static int release(void *memory)
{
	free(memory);
	return 0;
}

void *scope_alloc(size_t size)
{
	return MAKE(calloc(1, size), release);
}

bool scope_has_met_failure(void)
{
	return scope_injected_errno && scope_injected_errno();
}

void scope_check_refusal(const char *call, int error)
{
	static atomic_bool is_used;

	if (!scope_has_met_failure())
		errx(EXIT_FAILURE, "%s: %s", call, strerror(error));
	if (atomic_exchange(&is_used, true))
		errx(EXIT_FAILURE, "%s: %s, after the one failure had shown", call,
		     strerror(error));
	/* librdmacm gives these errors for any failure to list or open a device. */
	if ((error == ENODEV || error == ENOENT) && strncmp(call, "rdma_", strlen("rdma_")) == 0)
		return;
	if (error != scope_injected_errno() && error != ENOMEM)
		errx(EXIT_FAILURE, "%s: \"%s\" hides the cause", call, strerror(error));
}

void scope_abandon(const char *what, const char *why)
{
	static atomic_bool is_used;

	if (!scope_has_met_failure() || atomic_exchange(&is_used, true))
		errx(EXIT_FAILURE, "%s: %s", what, why);
	longjmp(*outermost, 1);
}

uint64_t scope_deadline_ns(void)
{
	return clock_now_ns() + WAIT_LIMIT_S * NS_PER_S;
}

void scope_check_deadline(uint64_t deadline_ns, const char *awaited)
{
	if (clock_now_ns() > deadline_ns)
		errx(EXIT_FAILURE, "waited %d s for %s", WAIT_LIMIT_S, awaited);
}
