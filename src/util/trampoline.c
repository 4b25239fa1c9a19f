#include "util/trampoline.h"

#include <stddef.h>

bool trampoline_has_entry(const struct trampoline *trampoline, any_function function)
{
	for (int index = 0; index < TRAMPOLINE_ENTRIES; index++)
		if (trampoline->entries[index] == function)
			return true;
	return false;
}

any_function trampoline_entry_for(struct trampoline *trampoline, any_function original)
{
	if (!original || trampoline_has_entry(trampoline, original))
		return original;
	for (int index = 0; index < TRAMPOLINE_ENTRIES; index++) {
		any_function owner = NULL;

		if (atomic_compare_exchange_strong(&trampoline->originals[index], &owner,
						   original) ||
		    owner == original)
			return trampoline->entries[index];
	}
	return original;
}
