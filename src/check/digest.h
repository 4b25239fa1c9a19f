/* Tells whether bytes have changed, at about the speed of reading them. Not for adversaries. */
#pragma once

#include <stdint.h>
#include <sys/uio.h>

/* Folds `bytes` into `digest`. A change within any one aligned word always shows. */
uint64_t digest_add(uint64_t digest, struct iovec bytes);
