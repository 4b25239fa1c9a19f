/*
 * Linux lets a process have 65530 mappings, and hfi1 lets it have twice as many CQs. So the device
 * maps many rings with one mmap(), called a window. A window is filled from its end, because the
 * addresses that mmap() picks descend too. That lets the kernel merge the provider's mappings as
 * well.
 */
#include "nic/core/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/bits.h"
#include "util/files.h"

enum {
	SHARED_WINDOW_LIMIT = 4 << 20
};

/* A window is unmapped when the last mapping in it is destroyed. */
struct mapping_window {
	uint8_t *memory;
	size_t size;
	uint64_t key;
	size_t room; /* bytes still free, at the window's start */
	unsigned users;
};

static size_t next_window_size(const struct mapping_space *space, size_t least)
{
	size_t doubled = space->newest ? MIN_OF(2 * space->newest->size, SHARED_WINDOW_LIMIT) : 0;

	return MAX_OF(doubled, least);
}

/* Keys are never reused, so a stale mapping cannot reach a later object. */
static int add_window(struct mapping_space *space, size_t size)
{
	struct mapping_window *window = malloc(sizeof(*window));
	void *memory = MAP_FAILED;

	if (window && !files_check_size(space->next_key + size) &&
	    !ftruncate(space->fd, (off_t)(space->next_key + size)))
		memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, space->fd,
			      (off_t)space->next_key);
	if (memory == MAP_FAILED) {
		free(window);
		return -ENOMEM;
	}
	*window = (struct mapping_window){ memory, size, space->next_key, .room = size };
	space->next_key += size;
	space->newest = window;
	return 0;
}

int mapping_create(struct mapping_space *space, size_t size, struct mapping *mapping)
{
	size_t rounded = align_up(size, (uint64_t)sysconf(_SC_PAGESIZE));
	struct mapping_window *window;

	if (!rounded || ((!space->newest || space->newest->room < rounded) &&
			 add_window(space, next_window_size(space, rounded))))
		return -ENOMEM;
	window = space->newest;
	window->room -= rounded;
	window->users++;
	*mapping = (struct mapping){
		.memory = window->memory + window->room,
		.size = rounded,
		.key = window->key + window->room,
		.window = window,
	};
	return 0;
}

void mapping_destroy(struct mapping_space *space, struct mapping *mapping)
{
	struct mapping_window *window = mapping->window;

	if (!mapping->memory)
		return;
	mapping->memory = NULL;
	/* Failing to give the pages back early costs only memory, until the context closes. */
	if (!space->is_closing)
		(void)fallocate(space->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				(off_t)mapping->key, (off_t)mapping->size);
	if (--window->users)
		return;
	if (space->newest == window)
		space->newest = NULL;
	munmap(window->memory, window->size);
	free(window);
}
