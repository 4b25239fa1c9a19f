/* A forked child cannot free the device state that it inherits: that would act on the parent's. */
#pragma once

#include <stddef.h>

/*
 * Saves a copy of a variable that is about to be reset, so that leak checkers still find the memory
 * that it points to.
 */
void abandon(const void *variable, size_t size);
