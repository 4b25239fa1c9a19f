/*
 * Call stacks, cheap enough to take at every post. Nothing here needs a lock.
 *
 * Unwinding costs microseconds, so it is done once for each site, noting where on the stack each
 * return address lay. A later call from the same depth that finds them all in place is the same.
 */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Lasts as long as the process. Equal stacks are one object. */
struct stack;

/* Without the compiler's run-time library, which is optional, every stack is NULL. */
void stack_load_unwinder(void);

/* The caller's, or NULL. */
const struct stack *stack_here(void);

/* In a signal handler: whether the thread was interrupted inside a call into this library. */
bool stack_was_in_verbsim(void);

/* The program's frames, one to a line. */
void stack_print(const struct stack *stack, FILE *out);
