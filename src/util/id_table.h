/*
 * Small integer IDs for objects, with constant-time add, find and remove. A freed ID is reused as
 * late as the table's size allows, so that a stale ID usually finds nothing. A zeroed table is
 * empty.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct id_entry {
	void *object;
	uint32_t next_free;
};

struct id_table {
	struct id_entry *entries;
	uint32_t size;
	uint32_t used;
	uint32_t first_free; /* a queue through next_free, valid while used < size */
	uint32_t last_free;
};

/* Gives `object` a number below `limit`, which must not vary. Returns 0 or -ENOMEM. */
int id_table_add(struct id_table *table, void *object, uint32_t limit, uint32_t *id);
void id_table_remove(struct id_table *table, uint32_t id);
void id_table_free(struct id_table *table);

static inline void *id_table_find(const struct id_table *table, uint32_t id)
{
	return id < table->size ? table->entries[id].object : NULL;
}
