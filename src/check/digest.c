#include "check/digest.h"

/* Compiles the library in, so that libverbsim.so still needs only libc. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "pin/pin.h"
#include "util/bits.h"
#include "util/memcheck.h"

enum {
	PIECE = 4096
};

/*
 * Always hashes in pieces, so that the digest stays the same if the pages later have to be copied
 * with pin_read().
 */
uint64_t digest_add(uint64_t digest, struct iovec bytes)
{
	static uint8_t copy[PIECE]; /* guarded by the engine's lock */

	for (size_t done = 0; done < bytes.iov_len; done += PIECE) {
		const uint8_t *piece = (const uint8_t *)bytes.iov_base + done;
		size_t length = MIN_OF(bytes.iov_len - done, PIECE);

		if (address_is_indirect(piece)) {
			pin_read(copy, piece, length);
			piece = copy;
		}
		digest = XXH3_64bits(piece, length) + digest * XXH_PRIME64_1;
	}
	memcheck_declare_set(&digest, sizeof(digest));
	return digest;
}
