#include "util/timer.h"

#include <stddef.h>

/* Joins two heaps whose roots have no siblings. */
static struct timer *merge(struct timer *a, struct timer *b)
{
	struct timer *root;
	struct timer *child;

	if (!a || !b)
		return a ? a : b;
	root = b->deadline_ns < a->deadline_ns ? b : a;
	child = root == a ? b : a;
	child->sibling = root->child;
	if (child->sibling)
		child->sibling->previous = child;
	child->previous = root;
	root->child = child;
	return root;
}

static struct timer *take_first(struct timer **siblings)
{
	struct timer *first = *siblings;

	if (first) {
		*siblings = first->sibling;
		first->sibling = NULL;
		first->previous = NULL;
	}
	return first;
}

/*
 * The pairing heap's two passes, which keep it shallow: merge pairs, then merge those in reverse.
 */
static struct timer *merge_siblings(struct timer *siblings)
{
	struct timer *pairs = NULL;
	struct timer *root = NULL;

	while (siblings) {
		struct timer *first = take_first(&siblings);
		struct timer *pair = merge(first, take_first(&siblings));

		pair->sibling = pairs;
		pairs = pair;
	}
	while (pairs)
		root = merge(root, take_first(&pairs));
	return root;
}

static void unlink_timer(struct timer_queue *queue, struct timer *timer)
{
	struct timer *children = merge_siblings(timer->child);

	if (timer == queue->earliest) {
		queue->earliest = children;
	} else {
		if (timer->previous->child == timer)
			timer->previous->child = timer->sibling;
		else
			timer->previous->sibling = timer->sibling;
		if (timer->sibling)
			timer->sibling->previous = timer->previous;
		queue->earliest = merge(queue->earliest, children);
	}
	timer_init(timer, timer->expire);
}

static void lock_if_shared(struct timer_queue *queue)
{
	if (queue->is_shared)
		lock_acquire_as_non_owner(&queue->lock);
}

static void unlock_if_shared(struct timer_queue *queue)
{
	if (queue->is_shared)
		lock_release(&queue->lock);
}

NOINLINE void timer_set(struct timer_queue *queue, struct timer *timer, uint64_t deadline_ns)
{
	lock_if_shared(queue);
	if (timer->deadline_ns != NEVER_NS)
		unlink_timer(queue, timer);
	timer->deadline_ns = deadline_ns;
	if (deadline_ns != NEVER_NS)
		queue->earliest = merge(queue->earliest, timer);
	unlock_if_shared(queue);
}

bool timer_queue_is_due(struct timer_queue *queue, uint64_t now_ns)
{
	bool is_due;

	lock_if_shared(queue);
	is_due = timer_queue_deadline_ns(queue) <= now_ns;
	unlock_if_shared(queue);
	return is_due;
}

bool timer_queue_run(struct timer_queue *queue, uint64_t now_ns)
{
	bool any = false;

	while (queue->earliest && queue->earliest->deadline_ns <= now_ns) {
		struct timer *timer = queue->earliest;

		unlink_timer(queue, timer);
		timer->expire(timer, now_ns);
		any = true;
	}
	return any;
}
