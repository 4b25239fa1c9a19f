/* Tells whether bytes have changed, at about the speed of reading them. Not for adversaries. */
#pragma once

#include <stdint.h>
#include <sys/uio.h>

/* Returns the digest of the earlier bytes and these. */
uint64_t digest_add(uint64_t digest, struct iovec bytes);
