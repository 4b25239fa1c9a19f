/*
 * Each address of each port has a cell of CELL_SIZE bytes in the file; a wildcard covers a range of
 * cells. A claim's lock starts at offset `slot` in its first cell, and ends at the middle of its
 * last. So two claims that share a cell always overlap, adjacent claims never merge, and the start
 * of a conflicting lock reveals its holder's slot.
 *
 * Linux walks all of a file's locks for each new one, and a client may have thousands of ephemeral
 * ports. So an ephemeral port is locked whole, with all its cells (takes_whole_port), and
 * consecutive ports merge into one lock.
 */
#include "kernel/ucma/claims.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "kernel/ucma/address.h"
#include "rundir/state.h"

enum lock_area {
	AREA_BOUND,
	AREA_LISTENING,
	AREA_NO_WILDCARD, /* marks a port that is locked whole but bound to one address */
};

/* The bit fields of a file offset, least significant first. */
enum {
	CELL_BITS = 13,
	ADDRESS_BITS = 22, /* a hash: at worst, a free address seems to be in use */
	FAMILY_BITS = 1,
	PORT_BITS = 16,
	PORT_SPACE_BITS = 9,

	CELL_SIZE = 1 << CELL_BITS,
	CELL_MIDDLE = CELL_SIZE / 2,
};

static int open_file(const struct fabric_config *fabric, const struct fabric_address *adapter,
		     int flags)
{
	char name[FABRIC_ADDRESS_NAME_SIZE];

	fabric_address_name(adapter, name);
	return state_open(fabric, flags, "ports/%s.cm", name);
}

int claims_open(const struct fabric_config *fabric, const struct fabric_address *adapter)
{
	return open_file(fabric, adapter, O_RDWR | O_CREAT);
}

int claim_conflict(const struct claim *claim, const struct claim *other)
{
	if (claim->port_space != other->port_space || claim->port != other->port)
		return 0;
	if (ip_is_v4(&claim->address) != ip_is_v4(&other->address) && !claim->spans_families &&
	    !other->spans_families)
		return 0;
	if (ip_is_wildcard(&claim->address) || ip_is_wildcard(&other->address))
		return -EADDRNOTAVAIL;
	return IN6_ARE_ADDR_EQUAL(&claim->address, &other->address) ? -EADDRINUSE : 0;
}

static struct flock range_of(const struct claim *claim, enum lock_area area, unsigned slot,
			     short type)
{
	off_t cell = (off_t)area << PORT_SPACE_BITS | claim->port_space;
	off_t count = 1 << ADDRESS_BITS;

	cell = (cell << PORT_BITS | claim->port) << (FAMILY_BITS + ADDRESS_BITS);
	if (claim->takes_whole_port && area != AREA_LISTENING)
		return (struct flock){ .l_type = type,
				       .l_start = cell * CELL_SIZE,
				       .l_len = (count << FAMILY_BITS) * CELL_SIZE };
	if (claim->spans_families)
		count <<= FAMILY_BITS;
	else if (ip_is_v4(&claim->address))
		cell += count;
	if (!ip_is_wildcard(&claim->address)) {
		cell += ip_hash(&claim->address) % count;
		count = 1;
	}
	return (struct flock){
		.l_type = type,
		.l_whence = SEEK_SET,
		.l_start = cell * CELL_SIZE + slot,
		.l_len = (count - 1) * CELL_SIZE + CELL_MIDDLE + 1 - slot,
	};
}

static int set_lock(int fd, struct flock range)
{
	return fcntl(fd, F_OFD_SETLK, &range) ? -errno : 0;
}

/* If another lock conflicts with `range`, replaces `range` with that lock and returns true. */
static bool find_lock(int fd, struct flock *range)
{
	return fcntl(fd, F_OFD_GETLK, range) == 0 && range->l_type != F_UNLCK;
}

static bool meets_wildcard(int fd, const struct claim *claim, struct flock refused)
{
	struct flock no_wildcard_mark = range_of(claim, AREA_NO_WILDCARD, 0, F_WRLCK);

	return find_lock(fd, &refused) && refused.l_len > CELL_SIZE &&
	       !find_lock(fd, &no_wildcard_mark);
}

int claim_take(int fd, const struct claim *claim, bool is_shared)
{
	struct flock range = range_of(claim, AREA_BOUND, 0, is_shared ? F_RDLCK : F_WRLCK);
	int err = set_lock(fd, range);

	if (!err && claim->takes_whole_port && !ip_is_wildcard(&claim->address))
		err = set_lock(fd, range_of(claim, AREA_NO_WILDCARD, 0, F_RDLCK));
	if (err != -EAGAIN && err != -EACCES)
		return err;
	if (ip_is_wildcard(&claim->address) || meets_wildcard(fd, claim, range))
		return -EADDRNOTAVAIL;
	return -EADDRINUSE;
}

void claim_give_up(int fd, const struct claim *claim)
{
	(void)set_lock(fd, range_of(claim, AREA_BOUND, 0, F_UNLCK));
	if (claim->takes_whole_port)
		(void)set_lock(fd, range_of(claim, AREA_NO_WILDCARD, 0, F_UNLCK));
}

int claim_announce(int fd, const struct claim *claim, unsigned slot)
{
	return set_lock(fd, range_of(claim, AREA_LISTENING, slot, F_WRLCK));
}

void claim_withdraw(int fd, const struct claim *claim)
{
	(void)set_lock(fd, range_of(claim, AREA_LISTENING, 0, F_UNLCK));
}

bool claims_have_listener(const struct fabric_config *fabric, const struct fabric_address *adapter)
{
	const off_t area_size = (off_t)CELL_SIZE
				<< (ADDRESS_BITS + FAMILY_BITS + PORT_BITS + PORT_SPACE_BITS);
	struct flock area = { .l_type = F_WRLCK,
			      .l_start = AREA_LISTENING * area_size,
			      .l_len = area_size };
	int fd = open_file(fabric, adapter, O_RDONLY);
	bool is_found = fd >= 0 && find_lock(fd, &area);

	if (fd >= 0)
		close(fd);
	return is_found;
}

int claims_find_listener(const struct fabric_config *fabric, const struct fabric_address *adapter,
			 const struct claim *wanted)
{
	struct flock range = range_of(wanted, AREA_LISTENING, 0, F_WRLCK);
	int fd = open_file(fabric, adapter, O_RDONLY);
	bool is_found;

	if (fd < 0)
		return fd == -ENOENT ? -ECONNREFUSED : fd;
	is_found = find_lock(fd, &range);
	close(fd);
	return is_found ? (int)(range.l_start % CELL_SIZE) : -ECONNREFUSED;
}
