/*
 * The table has two levels, and a page of it is never freed, so that readers need no lock. System
 * calls are made directly here, since their libc names lead back to the wrappers.
 */
#include "kernel/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/engine.h"
#include "kernel/process.h"
#include "util/log.h"
#include "util/private_fd.h"

enum {
	ENTRIES_PER_PAGE = 1024,
	PAGE_LIMIT = 4096,
};

struct entry {
	_Atomic(const struct file_ops *) ops; /* stored last, to publish device and inode */
	_Atomic dev_t device;
	_Atomic ino_t inode;
	struct file *file; /* guarded by the engine's lock */
};

atomic_uint descriptor_bound;
static _Atomic(struct entry *) pages[PAGE_LIMIT];
static struct list all_files = { &all_files, &all_files };

void file_init(struct file *file, const struct file_ops *ops)
{
	*file = (struct file){ .ops = ops, .references = 1 };
	list_append(&all_files, &file->link);
}

void file_hold(struct file *file)
{
	file->references++;
}

void file_drop(struct file *file)
{
	if (--file->references)
		return;
	list_remove(&file->link);
	file->ops->release(file);
}

void file_hold_for(struct file *file, const void *holder)
{
	file_hold(file);
	file->holder = holder;
}

void file_drop_held_by(const void *holder)
{
	list_for_each(node, &all_files) {
		struct file *file = container_of(node, struct file, link);

		if (file->holder == holder) {
			file->holder = NULL;
			file_drop(file);
			return;
		}
	}
}

void files_orphan_all(void)
{
	list_for_each(node, &all_files) {
		struct file *file = container_of(node, struct file, link);

		if (file->ops->orphan)
			file->ops->orphan(file);
	}
}

static struct entry *find_entry(int fd)
{
	unsigned page_index = (unsigned)fd / ENTRIES_PER_PAGE;
	struct entry *page = page_index < PAGE_LIMIT ? pages[page_index] : NULL;

	return page ? &page[fd % ENTRIES_PER_PAGE] : NULL;
}

static struct entry *make_entry(int fd)
{
	unsigned page_index = (unsigned)fd / ENTRIES_PER_PAGE;

	if (page_index < PAGE_LIMIT && !pages[page_index])
		pages[page_index] = calloc(ENTRIES_PER_PAGE, sizeof(struct entry));
	return find_entry(fd);
}

static bool read_status(int fd, struct stat *status)
{
	int saved_errno = errno;
	bool is_open = syscall(SYS_fstat, fd, status) == 0;

	errno = saved_errno;
	return is_open;
}

const struct file_ops *descriptor_ops_unchecked(int fd)
{
	const struct entry *entry = find_entry(fd);

	return entry ? entry->ops : NULL;
}

const struct file_ops *descriptor_look_up(int fd)
{
	const struct entry *entry = find_entry(fd);
	const struct file_ops *ops = entry ? entry->ops : NULL;
	struct stat status;

	if (!ops || !read_status(fd, &status) || status.st_ino != entry->inode ||
	    status.st_dev != entry->device)
		return NULL;
	return process_owns_files() ? ops : NULL;
}

static struct file *file_at(int fd)
{
	const struct entry *entry = find_entry(fd);

	return entry ? entry->file : NULL;
}

struct file *descriptor_file(int fd, const struct file_ops *ops)
{
	struct file *file = file_at(fd);

	return file && file->ops == ops ? file : NULL;
}

static void clear_entry(int fd)
{
	struct entry *entry = find_entry(fd);
	struct file *file = entry ? entry->file : NULL;

	if (!file)
		return;
	entry->ops = NULL;
	entry->file = NULL;
	file_drop(file);
}

static int bind_entry(int fd, struct file *file)
{
	struct entry *entry = make_entry(fd);
	struct stat status;

	if (!entry || !read_status(fd, &status))
		return -ENOMEM;
	file_hold(file);
	clear_entry(fd); /* in case an earlier descriptor was closed without a wrapper */
	entry->file = file;
	entry->device = status.st_dev;
	entry->inode = status.st_ino;
	entry->ops = file->ops;
	if ((unsigned)fd >= descriptor_bound)
		descriptor_bound = (unsigned)fd + 1;
	return 0;
}

void descriptors_replace(const struct file *file, int fd)
{
	struct stat status = { 0 };

	read_status(fd, &status);
	for (int number = 0; (unsigned)number < descriptor_bound; number++) {
		struct entry *entry = find_entry(number);

		if (file_at(number) != file || !descriptor_ops(number))
			continue;
		syscall(SYS_dup3, fd, number,
			syscall(SYS_fcntl, number, F_GETFD) & FD_CLOEXEC ? O_CLOEXEC : 0);
		entry->device = status.st_dev;
		entry->inode = status.st_ino;
	}
}

int descriptor_install(int fd, struct file *file)
{
	int err = bind_entry(fd, file);

	if (err)
		descriptor_close_private(&fd);
	return err ? err : fd;
}

int descriptor_creation_failed(int error)
{
	static bool has_warned;

	if (error == EMFILE && !has_warned) {
		log_warn("the process is out of descriptors, of which verbsim holds %u%s",
			 private_fd_count, log_advice(error));
		has_warned = true;
	}
	return -error;
}

void descriptor_revoke(int fd)
{
	clear_entry(fd);
	descriptor_close_private(&fd);
}

void descriptor_close_private(int *fd)
{
	private_fd_close(*fd);
	*fd = -1;
}

void descriptor_closing(int fd)
{
	engine_enter();
	clear_entry(fd);
	engine_leave();
}

int descriptor_duplicated(int original, int copy, bool replaced_ours)
{
	struct file *file;
	int err = 0;

	engine_enter();
	if (replaced_ours)
		clear_entry(copy);
	file = descriptor_ops(original) ? file_at(original) : NULL;
	if (file)
		err = bind_entry(copy, file);
	engine_leave();
	return err;
}

dev_t descriptor_node_number(int fd)
{
	const struct file *file;
	dev_t number;

	engine_enter();
	file = file_at(fd);
	number = file ? file->node_number : 0;
	engine_leave();
	return number;
}
