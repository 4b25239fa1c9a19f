#include "nic/mana/provider/qp_table.h"

#include <errno.h>
#include <stdlib.h>

#include "util/log.h"

static_assert((MANA_TABLE_LEAF | MANA_TABLE_SLOT | MANA_ID_ROLE) == MANA_ID_MASK,
	      "every id has a slot");

static void add_leaf(struct mana_qp_table *table, uint32_t id)
{
	struct mana_qp_leaf *leaf = calloc(1, sizeof(*leaf));
	struct mana_qp_leaf *none = NULL;

	if (!atomic_compare_exchange_strong(&table->leaves[field_get(MANA_TABLE_LEAF, id)], &none,
					    leaf))
		free(leaf); /* another thread was faster */
}

int mana_qp_table_insert(struct mana_qp_table *table, uint32_t id, struct mana_user_qp *qp)
{
	_Atomic(struct mana_user_qp *) *slot;
	struct mana_user_qp *none = NULL;

	if (!mana_qp_table_slot(table, id))
		add_leaf(table, id);
	slot = mana_qp_table_slot(table, id);
	if (!slot)
		return -ENOMEM;
	if (!atomic_compare_exchange_strong(slot, &none, qp))
		return refuse(EBUSY, "the kernel gave the queue id %#x to a second QP", id);
	return 0;
}

void mana_qp_table_remove(struct mana_qp_table *table, uint32_t id, struct mana_user_qp *qp)
{
	_Atomic(struct mana_user_qp *) *slot = mana_qp_table_slot(table, id);

	if (slot)
		atomic_compare_exchange_strong(slot, &qp, NULL);
}

void mana_qp_table_free(struct mana_qp_table *table)
{
	for (size_t i = 0; i < ARRAY_SIZE(table->leaves); i++)
		free(table->leaves[i]);
}
