/*
 * Which of the program's descriptors refer to verbsim's files, and the state of those files.
 *
 * Each is a real descriptor, so poll(), mmap() and the like need no wrapper. A descriptor can be
 * closed without passing a wrapper, by fclose() for instance, so a table entry is valid only while
 * its inode still matches. Such a file stays open until verbsim reuses the descriptor's number.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

#include "util/bits.h"
#include "util/list.h"

struct file;

/* One for each kind of file. Any entry but `release` may be NULL. */
struct file_ops {
	/* Called without the engine's lock. They return what the system call would, or -errno. */
	ssize_t (*write)(int fd, const void *bytes, size_t size);
	int (*ioctl)(int fd, void *argument); /* RDMA_VERBS_IOCTL alone */

	/* Called with the engine's lock. */
	void (*orphan)(struct file *file); /* in a forked child: drop the parent's state */
	void (*release)(struct file *file);
};

/* Guarded by the engine's lock. */
struct file {
	const struct file_ops *ops;
	unsigned references; /* descriptors, and objects that use the file */
	dev_t node_number;   /* of the character device that it stands for, or 0 */
	const void *holder;  /* see file_hold_for(); NULL if there is none */
	struct list link;
};

/* Greater than every descriptor that has ever been in the table. */
extern atomic_uint descriptor_bound;

const struct file_ops *descriptor_look_up(int fd);

/* For a descriptor that is known to be open. It makes no system call. */
const struct file_ops *descriptor_ops_unchecked(int fd);

/* NULL unless `fd` is ours. Takes no lock, keeps errno, and is async-signal-safe. */
static inline const struct file_ops *descriptor_ops(int fd)
{
	if (likely((unsigned)fd >= atomic_load_explicit(&descriptor_bound, memory_order_relaxed)))
		return NULL;
	return descriptor_look_up(fd);
}

/* These take the lock, and keep errno. */
void descriptor_closing(int fd);
dev_t descriptor_node_number(int fd);
/*
 * Records that `copy` has just become a duplicate of `original`. `replaced_ours` says that it
 * referred to one of verbsim's files before. Returns 0 or -ENOMEM.
 */
int descriptor_duplicated(int original, int copy, bool replaced_ours);

/* The rest need the lock. */

/* Starts with one reference, the caller's. */
void file_init(struct file *file, const struct file_ops *ops);
void file_hold(struct file *file);
void file_drop(struct file *file);
void files_orphan_all(void);

/*
 * Take and drop a reference that is looked up by `holder`, any pointer that identifies its owner.
 * So it can be dropped even after the file's last descriptor has been closed.
 */
void file_hold_for(struct file *file, const void *holder);
void file_drop_held_by(const void *holder);

/* Binds `fd` to the file and takes a reference. Closes `fd` on failure. Returns `fd` or -errno. */
int descriptor_install(int fd, struct file *file);

/*
 * Returns -error, and warns once about EMFILE: verbsim's files use more descriptors than Linux's,
 * which the user may not expect.
 */
int descriptor_creation_failed(int error);

/* Makes each of the program's descriptors for the file a duplicate of `fd`. */
void descriptors_replace(const struct file *file, int fd);

/* Undoes descriptor_install() for a descriptor that the program has not seen. */
void descriptor_revoke(int fd);

/* NULL unless `fd` is a file of that kind. */
struct file *descriptor_file(int fd, const struct file_ops *ops);

/* Closes one of the kernel layer's own descriptors, if it is open, and sets `*fd` to -1. */
void descriptor_close_private(int *fd);
