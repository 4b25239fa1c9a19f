/*
 * Finding the function at a code address. Unlike dladdr(), this knows static functions, and does
 * not wait for a dlopen() in progress.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Whether the address is in a library in this library's directory, or in a subdirectory. */
bool symbol_is_verbsims(uintptr_t address);

/* "FUNCTION (FILE+OFFSET)", with the offset that addr2line wants. */
void symbol_print(uintptr_t address, FILE *out);
