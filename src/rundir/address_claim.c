#include "rundir/address_claim.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "rundir/state.h"

/*
 * The byte that stands for a host. It is a hash, since an offset cannot hold an IPv6 address. It is
 * never 0, so that the range below it is never empty.
 */
static off_t byte_of(const struct in6_addr *host)
{
	uint64_t hash = 0;

	for (size_t i = 0; i < sizeof(host->s6_addr); i++)
		hash = hash * 257 + host->s6_addr[i];
	return (off_t)(hash % (INT64_MAX / 2)) + 1;
}

/* Whether another process has a lock in the range. A length of 0 means to the end of the file. */
static bool is_locked(int fd, off_t start, off_t length)
{
	struct flock lock = { .l_type = F_WRLCK, .l_start = start, .l_len = length };

	return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

int address_claim(const struct fabric_config *fabric, const struct fabric_address *address,
		  const struct in6_addr *host)
{
	struct flock own = { .l_type = F_RDLCK, .l_start = byte_of(host), .l_len = 1 };
	char name[FABRIC_ADDRESS_NAME_SIZE];
	int err = 0;
	int fd;

	fabric_address_name(address, name);
	fd = state_open(fabric, O_RDWR | O_CREAT, "ports/%s.hosts", name);
	if (fd < 0)
		return fd;
	/*
	 * Lock first and then look, so that of two runs that start together at least one sees the
	 * other.
	 */
	if (fcntl(fd, F_SETLK, &own))
		err = -errno;
	else if (is_locked(fd, 0, own.l_start) || is_locked(fd, own.l_start + 1, 0))
		err = -EADDRINUSE;
	if (err)
		close(fd);
	return err ? err : fd;
}
