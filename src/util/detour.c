#include "util/detour.h"

#include <stddef.h>

bool detour_has_entry(const struct detour *detour, any_function function)
{
	for (int lane = 0; lane < DETOUR_LANES; lane++)
		if (detour->entries[lane] == function)
			return true;
	return false;
}

any_function detour_entry_for(struct detour *detour, any_function original)
{
	if (!original || detour_has_entry(detour, original))
		return original;
	for (int lane = 0; lane < DETOUR_LANES; lane++) {
		any_function owner = NULL;

		if (atomic_compare_exchange_strong(&detour->originals[lane], &owner, original) ||
		    owner == original)
			return detour->entries[lane];
	}
	return original;
}
