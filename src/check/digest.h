/* A fast hash, to detect that a buffer has changed. It is not cryptographic. */
#pragma once

#include <stdint.h>
#include <sys/uio.h>

/* Extends `digest`, the hash of the earlier bytes, with `bytes`. */
uint64_t digest_add(uint64_t digest, struct iovec bytes);
