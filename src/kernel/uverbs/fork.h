/*
 * What a forked child makes of the contexts that it inherits.
 *
 * One with QPs stays the parent's, whose device serves them: the child's verbs fail with EIO. One
 * without becomes the child's own copy, with its PDs, CQs and so on. On Linux its regions keep the
 * parent's pages, so the child does not see what lands in private ones. Here those get a copy,
 * which is taken at the child's first QP, so that other children pay nothing.
 */
#pragma once

#include "kernel/uverbs/context.h"

/* In the child, with the lock. */
void context_after_fork(struct context *context);

/* The rest of that, which only a child that makes a QP pays for. Returns 0 or -errno. */
int context_take_over(struct context *context);
