#include "hooks/libfabric/tables.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <string.h>

#include "util/bits.h"

enum {
	COPY_LIMIT = 64
};

struct table {
	size_t size;
	fi_function *functions[TABLE_FUNCTION_LIMIT];
};

/* Objects share their tables, so a few copies serve them all. A copy is never freed. */
static struct copy {
	struct table hooked;
	struct table stock;
	fi_function *const *hooks;
} copies[COPY_LIMIT];

static pthread_mutex_t copies_lock = PTHREAD_MUTEX_INITIALIZER;

static bool is_copy(const struct fi_table *table)
{
	return (uintptr_t)table - (uintptr_t)copies < sizeof(copies);
}

static void fill(struct copy *copy, const struct fi_table *table, table_hooks hooks)
{
	memcpy(&copy->stock, table, table->size);
	copy->hooked = copy->stock;
	copy->hooks = hooks;
	for (unsigned place = 0; place < TABLE_FUNCTION_LIMIT; place++)
		if (hooks[place] && copy->stock.functions[place])
			copy->hooked.functions[place] = hooks[place];
}

/* Tables are compared by content, since a library can be unloaded, and another take its address. */
static const struct copy *copy_of(const struct fi_table *table, table_hooks hooks)
{
	for (struct copy *copy = copies; copy < copies + COPY_LIMIT; copy++) {
		if (!copy->hooks)
			fill(copy, table, hooks);
		if (copy->hooks == hooks && !memcmp(&copy->stock, table, table->size))
			return copy;
	}
	return NULL;
}

void table_hook(struct fid *object, enum fi_table_index index, table_hooks hooks)
{
	const struct fi_table *table = object->tables[index];
	const struct copy *copy;
	Dl_info unused;

	/* A table that is not a library's static data was allocated, so its owner will free it. */
	if (!table || is_copy(table) || !dladdr(table, &unused) ||
	    table->size > sizeof(struct table))
		return;
	pthread_mutex_lock(&copies_lock);
	copy = copy_of(table, hooks);
	pthread_mutex_unlock(&copies_lock);
	if (copy)
		object->tables[index] = (const struct fi_table *)&copy->hooked;
}

/* The provider may have given the object another table since the caller took the hook from it. */
fi_function *table_stock(const struct fid *object, enum fi_table_index index, unsigned place)
{
	const struct fi_table *table = object->tables[index];

	return likely(is_copy(table)) ? ((const struct copy *)table)->stock.functions[place]
				      : table->functions[place];
}
