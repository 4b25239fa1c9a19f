/* Finding the program or library at a code address, without waiting for a dlopen() in progress. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct module {
	uintptr_t address; /* the one that was looked up */
	const char *path;  /* empty for the program, NULL if nothing is loaded there */
	uintptr_t base;
};

struct module module_at(uintptr_t address);

/* Whether the address is in a library in this library's directory, or in a subdirectory. */
bool module_is_verbsims(uintptr_t address);
