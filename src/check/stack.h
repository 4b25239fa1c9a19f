/*
 * Call stacks, cheap enough to take at every post. Nothing here needs a lock.
 *
 * Unwinding costs microseconds, so it is done once for each call site, and records where on the
 * stack each return address lay. A later call at the same stack depth that finds the same addresses
 * in those places has the same call stack.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	STACK_FRAME_LIMIT = 24
};

/* One from stack_here() or stack_intern() lasts as long as the process, and equal ones are one
 * object. */
struct stack {
	struct stack *next;
	unsigned depth;
	uintptr_t returns[STACK_FRAME_LIMIT];
};

/* Loads libgcc_s, which is optional. Without it, stack_here() always returns NULL. */
void stack_load_unwinder(void);

/* The caller's call stack, or NULL. */
const struct stack *stack_here(void);

/* In a signal handler: whether the thread was interrupted inside a call into this library. */
bool stack_was_in_verbsim(void);

/* The same as stack_here() in two steps, the first of which does not allocate. */
void stack_take(struct stack *stack);
const struct stack *stack_intern(const struct stack *found);
