/*
 * Access to the program's memory, where a bad address must give EFAULT rather than a signal. Each
 * call checks the address first, so it can fault only if the program unmaps the buffer meanwhile.
 * All return 0 or -errno. Call them without the lock if possible, since they may wait for paging.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * While a wrapper calls a stock provider, the address of the wrapper's frame; otherwise 0. The
 * provider's commands lie on the stack below it, and need no system call to check them.
 */
extern _Thread_local uintptr_t user_wrapper_frame;
bool user_is_in_live_frames(uint64_t address, uint64_t end);

/* For the small buffers of a command. */
int user_read(void *to, uint64_t address, size_t size);
int user_write(uint64_t address, const void *from, size_t size);
/* Fills `room` bytes with as much of `from` as fits, and then with zeros. */
int user_write_padded(uint64_t address, size_t room, const void *from, size_t size);
int user_check_writable(uint64_t address, size_t size);

/* Fails where Linux would fail to pin the range. Keeping the pages is left to pin/pin.h. */
int user_pin(uint64_t address, uint64_t size, bool is_written);
