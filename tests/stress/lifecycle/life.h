/*
 * A life: a thread makes objects and uses them, and they are destroyed as it ends. Any failure ends
 * the process, unless one was injected. That excuses one refused call, which is then repeated, and
 * one failure that is reported later, which cuts the life short.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/clock.h"

/* Gives the errno of the failure that has been injected by now, or 0. NULL if none will be. */
extern int (*life_injected_errno)(void);

/* Returns false if it was cut short. Lives nest. */
bool life_run(void (*body)(void *argument), void *argument);

/* `destroy` returns 0 or an errno. The last to be deferred runs first. */
void life_defer(int (*destroy)(void *object), void *object, const char *origin);

/* Zeroed memory that lasts as long as the life. */
void *life_alloc(size_t size);

bool life_has_met_failure(void);
void life_excuse_refusal(const char *call, int error);
_Noreturn void life_cut_short(const char *what, const char *why);

uint64_t life_deadline_ns(void);
void life_check_deadline(uint64_t deadline_ns, const char *awaited);

/* For a call that returns 0 or an errno. */
#define DO(call)                                                                                   \
	for (int refusal; (refusal = (call));)                                                     \
	life_excuse_refusal(#call, refusal)

/* The same for one that returns 0, or -1 with errno set. */
#define DO_ERRNO(call)                                                                             \
	while (errno = 0, (call))                                                                  \
	life_excuse_refusal(#call, errno)

#define DEFER(destroy, object) life_defer((int (*)(void *))(destroy), object, #destroy)

/* For a call that returns an object, or NULL with errno set. */
#define MAKE(call, destroy)                                                                        \
	__extension__({                                                                            \
		__typeof__(call) made;                                                             \
		while (errno = 0, !(made = (call)))                                                \
			life_excuse_refusal(#call, errno);                                         \
		DEFER(destroy, made);                                                              \
		made;                                                                              \
	})
