/* Fetching a payload straight from the peer's memory. */
#include <errno.h>
#include <string.h>
#include <sys/uio.h>

#include "fabric/local/link.h"
#include "util/bits.h"

int local_link_read_peer(struct local_link *link, const struct ring_reference *reference,
			 const struct iovec *parts, unsigned count)
{
	struct iovec local[PACKET_PART_LIMIT + 1];
	struct iovec remote[RING_REFERENCE_PARTS + 1];
	uint64_t cookie = ~link->cookie;
	int saved_errno = errno;
	int err = 0;

	/* The cookie comes last, so it arrives only if all else did, and from the right process. */
	for (unsigned i = 0; i < count; i++)
		local[i] = parts[i];
	local[count] = (struct iovec){ &cookie, sizeof(cookie) };
	memcpy(remote, reference->parts, reference->count * sizeof(remote[0]));
	remote[reference->count] = (struct iovec){
		pointer_from(atomic_load(&link->peer_notice->cookie_address)),
		sizeof(cookie),
	};
	if (process_vm_readv(link->peer_pid, local, count + 1, remote, reference->count + 1, 0) < 0)
		err = -errno;
	else if (cookie != link->cookie)
		err = -EFAULT;
	errno = saved_errno;
	return err;
}
