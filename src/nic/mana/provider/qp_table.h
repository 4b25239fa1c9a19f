/*
 * Finds a QP from the id of any of its queues, in two levels so that only the ranges of ids in use
 * take memory. A look-up takes no lock, so a leaf lasts as long as the table.
 */
#pragma once

#include <stdatomic.h>

#include "nic/mana/rings.h"
#include "util/bits.h"

enum {
	MANA_TABLE_LEAF = 0xfff000, /* the bits of an id that pick a leaf */
	MANA_TABLE_SLOT = 0x000ffc, /* the bits that pick a slot in the leaf */
};

struct mana_user_qp;

struct mana_qp_leaf {
	_Atomic(struct mana_user_qp *) slots[(MANA_TABLE_SLOT >> 2) + 1];
};

/* Empty when zeroed. Insertions store leaves and QPs with release; look-ups load with acquire. */
struct mana_qp_table {
	_Atomic(struct mana_qp_leaf *) leaves[(MANA_TABLE_LEAF >> 12) + 1];
};

/* Returns 0, -ENOMEM, or -EBUSY if another QP has the id. */
int mana_qp_table_insert(struct mana_qp_table *table, uint32_t id, struct mana_user_qp *qp);
/* Harmless if `qp` is not the one that has the id. */
void mana_qp_table_remove(struct mana_qp_table *table, uint32_t id, struct mana_user_qp *qp);
void mana_qp_table_free(struct mana_qp_table *table);

/* NULL if no id near this one was ever inserted. */
static inline _Atomic(struct mana_user_qp *) *mana_qp_table_slot(struct mana_qp_table *table,
								 uint32_t id)
{
	struct mana_qp_leaf *leaf = atomic_load_explicit(
		&table->leaves[field_get(MANA_TABLE_LEAF, id)], memory_order_acquire);

	return leaf ? &leaf->slots[field_get(MANA_TABLE_SLOT, id)] : NULL;
}

static inline struct mana_user_qp *mana_qp_table_find(struct mana_qp_table *table, uint32_t id)
{
	_Atomic(struct mana_user_qp *) *slot = mana_qp_table_slot(table, id);

	return slot ? atomic_load_explicit(slot, memory_order_acquire) : NULL;
}
