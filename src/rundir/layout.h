/*
 * The version of everything that a fabric's processes share: its files, and the local link. It is
 * the target of the symbolic link `verbsim-layout`, which the first run creates and fills in one
 * step. Every release must keep that link, and the lock beside it, as they are.
 */
#pragma once

#include "util/user_error.h"

enum {
	/* Goes up with every change to the files. */
	FABRIC_FILES_VERSION = 3,
	/* The same for what crosses a local link: its memory, the greeting, any header. */
	LINK_PROTOCOL_VERSION = 3,
};

/* For a holder of the fabric's lock. Returns 0, or -EPROTO or another -errno with a user_error. */
int layout_agree(const char *directory, struct user_error *user_error);

/* The same for an onlooker, which changes nothing, and minds only a version that is in use. */
int layout_check(const char *directory, struct user_error *user_error);

/* For the exclusive holder of the lock, since a layout binds only live runs. */
void layout_forget(int directory);
