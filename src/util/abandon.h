/* What a forked child inherits of the devices cannot be freed, since that would use them. */
#pragma once

#include <stddef.h>

/* Keeps a copy of a variable that is about to be reset, so that what it leads to is no leak. */
void abandon(const void *variable, size_t size);
