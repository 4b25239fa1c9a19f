/*
 * What happens in a forked child to the contexts that it inherits.
 *
 * A context with QPs stays with the parent, whose device serves them; the child's verbs on it fail
 * with EIO. A context without QPs becomes the child's own copy, with its PDs, CQs and so on. On
 * Linux its MRs keep the parent's pages, so the child does not see what the adapter writes to
 * private memory. To match that, the MRs' private pages are copied. The copy is made when the child
 * creates its first QP, so that other children pay nothing.
 */
#pragma once

#include "kernel/uverbs/context.h"

/* In the child, with the lock. */
void context_after_fork(struct context *context);

/* Finishes inheriting a context, when the child creates its first QP. Returns 0 or -errno. */
int context_take_over(struct context *context);
