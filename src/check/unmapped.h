/*
 * Detects memory that was unmapped while registered. Asking the kernel before each access would
 * cost more than the access, so the SIGSEGV is caught instead. A blank page then replaces the one
 * that hardware would have kept pinned. Any other fault goes to the previous handler.
 */
#pragma once
#include "check/stack.h"
#include "pin/pin.h"

void unmapped_catch_faults(void);

/*
 * Remembers the call that is about to unmap registered pages. It does not allocate, since an
 * allocator may be the caller.
 */
void check_unmapping(struct address_range pages);

/* Where the address was last unmapped, if that is remembered; or else NULL. */
const struct stack *unmapped_find_site(uintptr_t address);
