/*
 * What a forked child makes of the contexts that it inherits.
 *
 * One with QPs stays the parent's, whose device serves them: the child's verbs fail with EIO. One
 * without becomes the child's own copy, with its PDs, CQs and so on. Its regions keep the pages
 * that the parent registered, as on Linux, so the child does not see what lands in private ones.
 */
#pragma once

#include "kernel/context.h"

/* In the child, with the lock. */
void context_after_fork(struct context *context);

/* The rest of that, which only a child that makes a QP pays for. Returns 0 or -errno. */
int context_take_over(struct context *context);
