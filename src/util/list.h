/* A circular, intrusive, doubly linked list. A node that is on no list points at itself. */
#pragma once

#include <stdbool.h>

struct list {
	struct list *next;
	struct list *prev;
};

/* The body may remove `node`, but no other. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `node` is being declared */
#define list_for_each(node, head)                                                                  \
	for (struct list *node = (head)->next, *node##_next = (node)->next; (node) != (head);      \
	     (node) = node##_next, node##_next = (node)->next)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void list_init(struct list *list)
{
	list->next = list;
	list->prev = list;
}

static inline bool list_is_empty(const struct list *head)
{
	return head->next == head;
}

static inline bool list_is_linked(const struct list *node)
{
	return node->next != node;
}

static inline void list_insert_after(struct list *position, struct list *node)
{
	node->prev = position;
	node->next = position->next;
	position->next->prev = node;
	position->next = node;
}

static inline void list_append(struct list *head, struct list *node)
{
	list_insert_after(head->prev, node);
}

/* Moves all of `from` to the front of `head`, in order. */
static inline void list_prepend_all(struct list *head, struct list *from)
{
	if (list_is_empty(from))
		return;
	from->prev->next = head->next;
	head->next->prev = from->prev;
	head->next = from->next;
	from->next->prev = head;
	list_init(from);
}

/* Harmless on a node that is on no list. */
static inline void list_remove(struct list *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	list_init(node);
}
