/*
 * A scope owns the objects that its thread makes, and destroys them when it ends. Any failure ends
 * the process, unless one was injected. Then one call may be refused, and is repeated; and one
 * failure may be reported later, in a completion or an event, which abandons the scope.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>

#include "util/clock.h"

/* Gives the errno of the failure that has been injected by now, or 0. NULL if none will be. */
extern int (*scope_injected_errno)(void);

/* Returns false if it was abandoned. Scopes nest. */
bool scope_run(void (*body)(void *argument), void *argument);

/* `destroy` returns 0 or an errno. The last to be deferred runs first. */
void scope_defer(int (*destroy)(void *object), void *object, const char *origin);

/* Zeroed memory that lasts as long as the scope. */
void *scope_alloc(size_t size);

bool scope_has_met_failure(void);
void scope_check_refusal(const char *call, int error);
_Noreturn void scope_abandon(const char *what, const char *why);

uint64_t scope_deadline_ns(void);
void scope_check_deadline(uint64_t deadline_ns, const char *awaited);

/* For a call that returns 0 or an errno. */
#define DO(call)                                                                                   \
	for (int refusal; (refusal = (call));)                                                     \
	scope_check_refusal(#call, refusal)

/* The same for one that returns 0, or -1 with errno set. */
#define DO_ERRNO(call)                                                                             \
	while (errno = 0, (call))                                                                  \
	scope_check_refusal(#call, errno)

#define DEFER(destroy, object) scope_defer((int (*)(void *))(destroy), object, #destroy)

/* For a call that returns an object, or NULL with errno set. */
#define MAKE(call, destroy)                                                                        \
	__extension__({                                                                            \
		__typeof__(call) made;                                                             \
		while (errno = 0, !(made = (call)))                                                \
			scope_check_refusal(#call, errno);                                         \
		DEFER(destroy, made);                                                              \
		made;                                                                              \
	})
