/* The calls that give memory back to the allocator. */
#include "kernel/memory/allocator.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <malloc.h>
#include <string.h>

#include "config/run_config.h"
#include "preload/wrapper.h"

/* Only glibc's own blocks have headers that we can read. */
static bool is_glibc;

__attribute__((constructor)) static void identify_allocator(void)
{
	Dl_info owner;

	is_glibc = dladdr((void *)NEXT(free), &owner) &&
		   strcmp(basename(owner.dli_fname), LIBC_SO) == 0 &&
		   !run_config_is_under_valgrind();
}

static NOINLINE void find_free_and_call_it(void *block)
{
	void (*next)(void *) = NEXT(free);

	/* NULL if dlsym() calls free() while it is looking up free. That block is leaked. */
	if (next)
		next(block);
}

/* Every branch ends in a tail call, so this needs no stack frame. */
void free(void *block)
{
	void (*next)(void *) = atomic_load_explicit(&next_free, memory_order_relaxed);

	if (unlikely(!next))
		find_free_and_call_it(block);
	else if (likely(is_glibc) && unlikely(allocator_may_concern_pins(block)))
		allocator_free(block, next);
	else
		next(block);
}

void *realloc(void *block, size_t size)
{
	if (is_glibc && unlikely(allocator_may_concern_pins(block)))
		return allocator_realloc(block, size, NEXT(realloc));
	return NEXT(realloc)(block, size);
}

int malloc_trim(size_t pad)
{
	return is_glibc ? allocator_trim(pad, NEXT(malloc_trim)) : NEXT(malloc_trim)(pad);
}
