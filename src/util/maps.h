/* This process's mappings, by rising address. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

struct maps_entry {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	dev_t device;
	ino_t inode;
	int protection; /* PROT_* */
	bool is_shared;
};

/* NULL without /proc. The caller closes it. */
FILE *maps_open(void);

/* False after the last. */
bool maps_next(FILE *maps, struct maps_entry *entry);
