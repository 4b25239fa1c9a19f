#include "util/id_table.h"

#include <errno.h>
#include <stdlib.h>

#include "util/bits.h"

enum {
	INITIAL_SIZE = 64
};

static int grow(struct id_table *table, uint32_t limit)
{
	uint32_t size = (uint32_t)MIN_OF(MAX_OF(2 * (uint64_t)table->size, INITIAL_SIZE), limit);
	struct id_entry *entries;

	if (size <= table->size)
		return -ENOMEM;
	entries = realloc(table->entries, size * sizeof(*entries));
	if (!entries)
		return -ENOMEM;
	for (uint32_t id = table->size; id < size; id++)
		entries[id] = (struct id_entry){ .next_free = id + 1 };
	table->first_free = table->size;
	table->last_free = size - 1;
	table->entries = entries;
	table->size = size;
	return 0;
}

int id_table_add(struct id_table *table, void *object, uint32_t limit, uint32_t *id)
{
	if (table->used == table->size) {
		int err = grow(table, limit);

		if (err)
			return err;
	}
	*id = table->first_free;
	table->first_free = table->entries[*id].next_free;
	table->entries[*id].object = object;
	table->used++;
	return 0;
}

void id_table_remove(struct id_table *table, uint32_t id)
{
	table->entries[id].object = NULL;
	if (table->used == table->size)
		table->first_free = id;
	else
		table->entries[table->last_free].next_free = id;
	table->last_free = id;
	table->used--;
}

void id_table_free(struct id_table *table)
{
	free(table->entries);
	*table = (struct id_table){ 0 };
}
