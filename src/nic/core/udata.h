/* Reading a command's driver data and writing its reply, by Linux's rules for extending an ABI. */
#pragma once

#include "nic/core/driver.h"

/* For a command that takes no driver data. Returns 0, or -EOPNOTSUPP if any byte is not zero. */
int udata_expect_nothing(const struct udata *udata);

/*
 * Copies the driver data into `request`, padding it with zeroes to `size`. Returns -EINVAL if there
 * are fewer than `minimum` bytes, or -EOPNOTSUPP if any byte beyond `size` is not zero.
 */
int udata_read(const struct udata *udata, void *request, size_t size, size_t minimum);

/* Truncates the reply to the size of the program's buffer, or pads it with zeros. */
void udata_reply(struct udata *udata, const void *reply, size_t size);
