/* Paths and directories. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns 0 or -ENAMETOOLONG. */
int files_path(char path[PATH_MAX], const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Opens the formatted path, close-on-exec. A new file gets mode 0600. Returns the fd, or -errno. */
int files_open(int flags, const char *format, ...) __attribute__((format(printf, 2, 3)));

/*
 * The same for a name in a directory. It needs no buffer for the path, so it suits a small stack.
 */
int files_open_in(const char *directory, const char *name, int flags);

/*
 * Returns -EFBIG if `ulimit -f` forbids a file or memfd of this size; growing one would raise
 * SIGXFSZ. It warns the user the first time, so callers need not.
 */
int files_check_size(uint64_t size);

/* Grows the file to at least `size`, and maps that much of it, shared. Returns 0 or -errno. */
int files_map(int fd, size_t size, void **memory);

/* Whether another open file description locks any of the bytes. A length of 0 means to the end. */
bool files_is_locked(int fd, off_t start, off_t length);

/* Reads up to `size` bytes from the start of a file. Returns how many, or -errno. */
ssize_t files_read(int directory, const char *name, void *bytes, size_t size);

/* Makes `bytes` the contents of a private file. Returns 0 or -errno. */
int files_write(int directory, const char *name, const void *bytes, size_t size);

/* A callback for files_visit(), which returns 0 to continue. It may remove the entry. */
typedef int files_visitor(int directory, const char *name, void *context);

/*
 * Visits the entries of a directory, but for "." and "..". The last part of `path` may not be a
 * symbolic link. Returns 0, -errno or the result that stopped the walk.
 */
int files_visit(int parent, const char *path, files_visitor *visit, void *context);

/* Removes as much as it can of a file or a tree, following no symbolic link. */
void files_remove(int parent, const char *path);
