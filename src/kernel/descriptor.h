/*
 * Which of the program's descriptors are ours, and the open files behind them.
 *
 * Each is a real descriptor, so poll(), mmap() and the like need no help. One can be closed behind
 * our back, by fclose() for instance, so an entry counts only while the inode still matches;
 * such a file stays open until the number is ours again.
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
	/* Without the lock. They return what the system call would, or -errno. */
	ssize_t (*write)(int fd, const void *bytes, size_t size);
	int (*ioctl)(int fd, void *argument); /* RDMA_VERBS_IOCTL alone */

	/* With the lock. */
	void (*orphan)(struct file *file); /* in a forked child: let go of what is the parent's */
	void (*release)(struct file *file);
};

/* Guarded by the engine's lock. */
struct file {
	const struct file_ops *ops;
	unsigned references; /* descriptors, and objects that use the file */
	dev_t node_number;   /* of the character device that it stands for, or 0 */
	const void *keeper;  /* has one of the references, unless it is NULL */
	struct list link;
};

/* Above every descriptor that has ever been ours. */
extern atomic_uint descriptor_bound;

const struct file_ops *descriptor_look_up(int fd);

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
/* Another descriptor, `copy`, has just become a duplicate of `original`. Returns 0 or -ENOMEM. */
int descriptor_duplicated(int original, int copy, bool replaced_ours);

/* The rest need the lock. */

/* Starts with one reference, the caller's. */
void file_init(struct file *file, const struct file_ops *ops);
void file_hold(struct file *file);
void file_drop(struct file *file);
void files_orphan_all(void);

/* A reference that is found again by its keeper, when no descriptor may lead to the file. */
void file_keep(struct file *file, const void *keeper);
void files_let_go(const void *keeper);

/* Takes over `fd`, even on failure, and holds the file. Returns `fd` or -errno. */
int descriptor_install(int fd, struct file *file);

/* For a file that could not get its descriptors, of which it takes more than Linux's. Gives -errno.
 */
int descriptor_lacking(int error);

/* Makes each of the program's descriptors for the file a duplicate of `fd`. */
void descriptors_replace(const struct file *file, int fd);

/* Undoes descriptor_install() for a descriptor that the program has not seen. */
void descriptor_revoke(int fd);

/* NULL unless `fd` is a file of that kind. */
struct file *descriptor_file(int fd, const struct file_ops *ops);

/* Closes a descriptor that is the kernel layer's own, if it is open, and leaves -1. */
void descriptor_close_private(int *fd);
