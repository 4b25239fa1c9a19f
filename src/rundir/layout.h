/*
 * The version of everything that a fabric's processes share: its files, and the local link. It is
 * stored as the target of the symbolic link `verbsim-layout`, so that the first run creates it
 * atomically. No release may change the name or meaning of that link, or of the lock file beside
 * it.
 */
#pragma once

#include "util/user_error.h"

enum {
	/* Goes up with every change to the files. */
	FABRIC_FILES_VERSION = 5,
	/* Goes up with every change to the local link: its shared memory, handshake or headers. */
	LINK_PROTOCOL_VERSION = 4,
};

/*
 * Records this version if the fabric has none, and otherwise compares. The caller holds the
 * fabric's lock. Returns 0, or -EPROTO or another -errno with a user_error.
 */
int layout_agree(const char *directory, struct user_error *user_error);

/*
 * Only compares, for a command that does not join the fabric. Returns -EPROTO with a user_error if
 * the version differs and the fabric is in use, and otherwise 0.
 */
int layout_check(const char *directory, struct user_error *user_error);

/* Removes the version, which matters only while runs are live. Needs the lock exclusively. */
void layout_forget(int directory);
