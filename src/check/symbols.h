/* Naming code addresses. Unlike dladdr(), this knows static functions, and waits for no dlopen().
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Whether the address is in this library, or in one installed beside or below it. */
bool symbol_is_verbsims(uintptr_t address);

/* "FUNCTION (FILE+OFFSET)", with the offset that addr2line wants. */
void symbol_print(uintptr_t address, FILE *out);
