/* What a test has deferred until its end. */
#include "support/suite.h"

#include <stdlib.h>

struct deferred {
	void (*release)(void *object);
	void *object;
	struct deferred *earlier;
};

static struct deferred *latest;

void suite_defer(void (*release)(void *object), void *object)
{
	struct deferred *deferred = malloc(sizeof(*deferred));

	if (!deferred)
		abort();
	*deferred = (struct deferred){ release, object, latest };
	latest = deferred;
}

void *suite_alloc(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		abort();
	suite_defer(free, memory);
	return memory;
}

int suite_tidy(void **state)
{
	(void)state;
	while (latest) {
		struct deferred deferred = *latest;

		free(latest);
		latest = deferred.earlier;
		deferred.release(deferred.object);
	}
	return 0;
}

static void stop_aborting(void *unused)
{
	(void)unused;
	unsetenv("CMOCKA_TEST_ABORT");
}

void suite_abort_on_failure(void)
{
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	suite_defer(stop_aborting, NULL);
}
