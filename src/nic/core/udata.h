/* Reading and answering the driver's part of a command, by Linux's rules for growing an ABI. */
#pragma once

#include "nic/core/driver.h"

/* For a command that takes no request. Returns 0 or -EINVAL. */
int udata_expect_nothing(const struct udata *udata);

/*
 * Fills `request`, with zeroes past a shorter one. Returns -EINVAL for fewer than `minimum` bytes,
 * or for a longer one that uses what we do not know.
 */
int udata_read(const struct udata *udata, void *request, size_t size, size_t minimum);

/* Cut to the caller's buffer. */
void udata_reply(struct udata *udata, const void *reply, size_t size);
