#include "link/mcast.h"

#include <errno.h>
#include <fcntl.h>

#include "rundir/state.h"
#include "util/caller_state.h"
#include "util/private_fd.h"

static off_t byte_of(struct mcast_member member)
{
	/* Every multicast LID has its top bit set, and an offset has no room for that bit. */
	return (off_t)((member.mcast & INT16_MAX) * (MCAST_LAST_MEMBER + 1) + member.number);
}

static int open_file(struct port *port)
{
	const struct fabric_address network = { .network = port->address.network };
	char name[FABRIC_ADDRESS_NAME_SIZE];
	struct caller_state caller;
	int err;

	if (port->mcast_fd >= 0)
		return 0;
	fabric_address_name(&network, name);
	/* This can be reached from a post, which must not be a cancellation point. */
	caller = caller_state_save();
	port->mcast_fd = private_fd_adopt(
		state_open(port->fabric, O_RDWR | O_CREAT, "ports/%s.groups", name));
	err = MIN_OF(port->mcast_fd, 0);
	caller_state_restore(caller);
	return err;
}

static int lock_byte(const struct port *port, struct mcast_member member, short type)
{
	struct flock lock = { .l_type = type, .l_start = byte_of(member), .l_len = 1 };

	return fcntl(port->mcast_fd, F_OFD_SETLK, &lock) ? -errno : 0;
}

int mcast_join(struct port *port, struct mcast_member member)
{
	int err = open_file(port);

	return err ? err : lock_byte(port, member, F_RDLCK);
}

void mcast_leave(struct port *port, struct mcast_member member)
{
	(void)lock_byte(port, member, F_UNLCK);
}

bool mcast_find_next(struct port *port, struct mcast_member *member)
{
	off_t start = byte_of(*member);
	off_t end = byte_of((struct mcast_member){ member->mcast, MCAST_LAST_MEMBER });
	bool is_found = false;

	if (open_file(port))
		return false;
	/*
	 * The kernel reports an arbitrary lock in the range, so shrink the range until the lowest
	 * is found. Unlike F_OFD_GETLK, F_GETLK sees our own locks too.
	 */
	while (start < end) {
		struct flock lock = { .l_type = F_WRLCK, .l_start = start, .l_len = end - start };

		if (fcntl(port->mcast_fd, F_GETLK, &lock) || lock.l_type == F_UNLCK)
			break;
		end = MAX_OF(lock.l_start, start);
		member->number = (uint64_t)end & MCAST_LAST_MEMBER;
		is_found = true;
	}
	return is_found;
}
