/* The function, file and line of a code address, from the program's debugging information. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/*
 * Appends an object for each frame at that offset of a program or library: one for the function,
 * and one for each that is inlined there, innermost first. The frames of libc, of the program's
 * start-up code and of rdma-core's inline functions are left out.
 */
void frames_append(json_t *stack, const char *module, uint64_t offset);

/* "FUNCTION (FILE:LINE)", or as much of that as is known. */
void frame_print(const json_t *frame, FILE *out);
