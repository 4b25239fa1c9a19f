#include "rundir/state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rundir/directory.h"
#include "rundir/location.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/private_fd.h"
#include "util/spin.h"
#include "util/unix_socket.h"

#define CREATION_LIMIT_NS NS_PER_S

enum {
	NAME_SIZE = 160,
	HOLD_LIMIT = 4, /* a program has one fabric, and only tests have several */
};

/*
 * A reference-counted hold on a fabric. Its descriptors are set before `users` becomes nonzero, and
 * are closed by the last user.
 */
static struct hold {
	atomic_uint users;
	const struct fabric_config *_Atomic fabric;
	atomic_int lock;
	atomic_int directory;
	_Atomic uid_t user;
} holds[HOLD_LIMIT];

static void drop(struct hold *hold)
{
	int directory = hold->directory;
	int lock = hold->lock;

	if (--hold->users)
		return;
	private_fd_close(directory);
	private_fd_close(lock);
}

/* Adds a user to the fabric's hold, if it has one. */
static struct hold *take(const struct fabric_config *fabric)
{
	for (struct hold *hold = holds; hold < holds + HOLD_LIMIT; hold++)
		for (unsigned users = hold->users; users && hold->fabric == fabric;)
			if (atomic_compare_exchange_weak(&hold->users, &users, users + 1))
				return hold;
	return NULL;
}

static int open_directory(const struct fabric_config *fabric)
{
	return files_open_in(fabric->directory, FABRIC_STATE, O_PATH | O_DIRECTORY);
}

/*
 * Checks the owner again. Peers found here can write to our memory, and the directory may have been
 * replaced since its path was checked.
 */
static int open_own_directory(const struct fabric_config *fabric)
{
	int directory = open_directory(fabric);
	struct stat status;
	int err;

	if (directory < 0)
		return directory;
	if (fstat(directory, &status))
		err = -errno;
	else if (status.st_uid != geteuid())
		err = -EACCES;
	else
		return directory;
	close(directory);
	return err;
}

int state_hold(const struct fabric_config *fabric, struct user_error *user_error)
{
	struct hold *hold = holds;
	int directory;
	int lock;

	if (take(fabric))
		return 0;
	while (hold->users)
		if (++hold == holds + HOLD_LIMIT)
			return location_refuse(user_error, fabric->directory, ENOMEM);
	lock = private_fd_adopt(fabric_directory_enter(fabric, user_error));
	if (lock < 0)
		return lock;
	directory = private_fd_adopt(open_own_directory(fabric));
	if (directory < 0) {
		private_fd_close(lock);
		return location_refuse(user_error, fabric->directory, -directory);
	}
	hold->fabric = fabric;
	hold->lock = lock;
	hold->directory = directory;
	hold->user = geteuid();
	hold->users = 1;
	return 0;
}

void state_release(const struct fabric_config *fabric)
{
	for (struct hold *hold = holds; hold < holds + HOLD_LIMIT; hold++)
		if (hold->users && hold->fabric == fabric)
			drop(hold);
}

int state_of_former_user(void)
{
	return holds->users && geteuid() != holds->user ? holds->directory : -1;
}

/* A file's directory and name, for the duration of one call. */
struct place {
	struct hold *hold; /* may be NULL */
	int directory;     /* or -errno */
	char name[NAME_SIZE];
};

#define FIND_PLACE(place, fabric, format)                                                          \
	do {                                                                                       \
		va_list arguments;                                                                 \
                                                                                                   \
		va_start(arguments, format);                                                       \
		(void)vsnprintf((place).name, sizeof((place).name), format, arguments);            \
		va_end(arguments);                                                                 \
		(place).hold = take(fabric);                                                       \
		(place).directory =                                                                \
			(place).hold ? (place).hold->directory : open_directory(fabric);           \
	} while (0)

/* Releases `place`, and returns the system call's result, with -errno in place of -1. */
static int leave(const struct place *place, int result)
{
	if (place->directory < 0)
		return place->directory;
	result = result == -1 ? -errno : result;
	if (place->hold)
		drop(place->hold);
	else
		close(place->directory);
	return result;
}

static bool is_for_all_users(const struct place *place)
{
	struct stat status;

	return !fstat(place->directory, &status) && (status.st_mode & S_IWOTH);
}

/*
 * If the state directory is open to all users, opens a new file to them too, despite the umask.
 * Returns `result`, that of the call that created the file.
 */
static int open_to_all(const struct place *place, int result)
{
	if (result >= 0 && is_for_all_users(place))
		(void)fchmodat(place->directory, place->name, ACCESSPERMS, AT_SYMLINK_NOFOLLOW);
	return result;
}

/*
 * Another user's process may be creating the same file, and have yet to open it to all users. So a
 * refusal is then retried for a while.
 */
static int open_place(const struct place *place, int flags)
{
	uint64_t until_ns = clock_now_ns() + CREATION_LIMIT_NS;

	for (unsigned attempts = 0;; attempts++) {
		int fd =
			openat(place->directory, place->name, flags | O_NOFOLLOW | O_CLOEXEC, 0600);

		if (fd >= 0 || errno != EACCES || !(flags & O_CREAT) || !is_for_all_users(place) ||
		    clock_now_ns() > until_ns)
			return fd;
		spin_back_off(attempts);
	}
}

int state_open(const struct fabric_config *fabric, int flags, const char *format, ...)
{
	struct place place;
	int fd;

	FIND_PLACE(place, fabric, format);
	fd = open_place(&place, flags);
	if (fd >= 0 && (flags & O_CREAT) && is_for_all_users(&place))
		(void)fchmod(fd, DEFFILEMODE);
	return leave(&place, fd);
}

int state_make(const struct fabric_config *fabric, mode_t type, const char *format, ...)
{
	struct place place;

	FIND_PLACE(place, fabric, format);
	return leave(&place,
		     open_to_all(&place, S_ISDIR(type)
						 ? mkdirat(place.directory, place.name, 0700)
						 : mkfifoat(place.directory, place.name, 0600)));
}

bool state_has(const struct fabric_config *fabric, const char *format, ...)
{
	struct place place;

	FIND_PLACE(place, fabric, format);
	return !leave(&place, faccessat(place.directory, place.name, F_OK, 0));
}

void state_unlink(const struct fabric_config *fabric, const char *format, ...)
{
	struct place place;

	FIND_PLACE(place, fabric, format);
	leave(&place, unlinkat(place.directory, place.name, 0));
}

int state_bind(const struct fabric_config *fabric, int socket, const char *format, ...)
{
	struct place place;

	FIND_PLACE(place, fabric, format);
	return leave(&place,
		     open_to_all(&place, unix_socket_bind_at(socket, place.directory, place.name)));
}

int state_connect(const struct fabric_config *fabric, int socket, const char *format, ...)
{
	struct place place;

	FIND_PLACE(place, fabric, format);
	return leave(&place, unix_socket_connect_at(socket, place.directory, place.name));
}
