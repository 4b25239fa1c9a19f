#include "check/digest.h"

#include <string.h>

#include "pin/pin.h"
#include "util/bits.h"
#include "util/memcheck.h"

enum {
	TID_SOCKETS = 4, /* so that the multiplications overlap */
	WORD = sizeof(uint64_t),
	BLOCK = TID_SOCKETS * WORD,
	PIECE = 1024,
};

/* One to one in each argument. */
static uint64_t fold(uint64_t digest, uint64_t word)
{
	uint64_t product = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15);

	return product << 29 | product >> 35;
}

static uint64_t word_at(const uint8_t *bytes, size_t length)
{
	uint64_t word = 0;

	memcpy(&word, bytes, length);
	return word;
}

static uint64_t fold_bytes(uint64_t digest, struct iovec bytes)
{
	const uint8_t *next = bytes.iov_base;
	size_t left = bytes.iov_len;

	if (left >= BLOCK) {
		uint64_t tid_sockets[TID_SOCKETS] = { 0 };

		for (; left >= BLOCK; left -= BLOCK, next += BLOCK)
			for (size_t i = 0; i < TID_SOCKETS; i++)
				tid_sockets[i] =
					fold(tid_sockets[i], word_at(next + i * WORD, WORD));
		for (size_t i = 0; i < TID_SOCKETS; i++)
			digest = fold(digest, tid_sockets[i]);
	}
	for (; left >= WORD; left -= WORD, next += WORD)
		digest = fold(digest, word_at(next, WORD));
	if (left)
		digest = fold(digest, word_at(next, left));
	return digest;
}

/* In pieces, so that the result is the same when the address has become an indirect one. */
uint64_t digest_add(uint64_t digest, struct iovec bytes)
{
	uint8_t copy[PIECE];

	for (size_t done = 0; done < bytes.iov_len; done += PIECE) {
		struct iovec piece = { (uint8_t *)bytes.iov_base + done,
				       MIN_OF(bytes.iov_len - done, PIECE) };

		if (address_is_indirect(piece.iov_base)) {
			pin_read(copy, piece.iov_base, piece.iov_len);
			piece.iov_base = copy;
		}
		digest = fold_bytes(digest, piece);
	}
	memcheck_declare_set(&digest, sizeof(digest));
	return digest;
}
