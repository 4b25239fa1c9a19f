/*
 * The program's memory, where a bad address must give EFAULT rather than a signal. Each call checks
 * first, so only a program that unmaps a buffer in the middle of its own call can still fault.
 * All return 0 or -errno, and are best made without the lock, since pages may have to be read in.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* For the small buffers of a command. */
int user_read(void *to, uint64_t address, size_t size);
int user_write(uint64_t address, const void *from, size_t size);
int user_check_writable(uint64_t address, size_t size);

/* Fails where Linux could not pin the range. pin/pin.h then keeps its pages. */
int user_pin(uint64_t address, uint64_t size, bool is_written);
