/* Putting hooks in front of an object's functions, by giving it a changed copy of their table. */
#pragma once

#include "hooks/libfabric/abi.h"

enum {
	TABLE_FUNCTION_LIMIT = 24
};

/* NULL where the provider's function stays. */
typedef fi_function *const table_hooks[TABLE_FUNCTION_LIMIT];

/* Leaves a table alone if replacing it might be unsafe. The object then works, only more slowly. */
void table_hook(struct fid *object, enum fi_table_index index, table_hooks hooks);

/* The provider's own function. */
fi_function *table_stock(const struct fid *object, enum fi_table_index index, unsigned place);
