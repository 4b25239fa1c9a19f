/* Calls that close descriptors. They pass over verbsim's private ones, and say that all went well.
 */
#include <stdarg.h>
#include <sys/syscall.h>

#include "engine/work.h"
#include "preload/wrapper.h"
#include "util/caller_state.h"

#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef CLOSE_RANGE_UNSHARE
#define CLOSE_RANGE_UNSHARE 2
#endif

enum {
	SYSCALL_ARGUMENTS = 6
};

/* Returns whether the descriptor is to be closed. */
static bool prepare_to_close(int fd)
{
	if (unlikely(descriptor_ops(fd)))
		descriptor_closing(fd);
	return !must_spare(fd);
}

int close(int fd)
{
	return prepare_to_close(fd) ? NEXT(close)(fd) : 0;
}

/* Closes, one by one, the part of a range where ours may lie. Returns where the rest starts. */
static unsigned close_among_ours(unsigned first, unsigned last)
{
	struct caller_state caller;

	if (!process_owns_files())
		return first;
	caller = caller_state_save();
	for (; first <= last && (first < descriptor_bound || first < private_fd_bound); first++)
		close((int)first);
	caller_state_restore(caller);
	return first;
}

int close_range(unsigned first, unsigned last, int flags)
{
	/* Our thread is no reason to unshare, and could not go on with another table. */
	if (flags == CLOSE_RANGE_UNSHARE && process_owns_files() && !engine_program_has_threads())
		flags = 0;
	if (!flags && first <= last) {
		first = close_among_ours(first, last);
		if (first > last)
			return 0;
	}
	return (int)NEXT(syscall)(SYS_close_range, first, last, flags);
}

void closefrom(int first)
{
	int rest = (int)close_among_ours(MAX_OF(first, 0), INT_MAX);

	if (NEXT(closefrom)) {
		NEXT(closefrom)(rest);
		return;
	}
	for (long end = sysconf(_SC_OPEN_MAX); rest < end; rest++)
		close(rest);
}

/* Allocators use syscall() as they start, to keep clear of wrappers: dlsym() may allocate. */
static long call_kernel_early(long number, const long in[SYSCALL_ARGUMENTS])
{
	enum {
		ERRNO_LIMIT = 4095
	};
	long result;

#if defined(__x86_64__)
	register long fourth __asm__("r10") = in[3];
	register long fifth __asm__("r8") = in[4];
	register long sixth __asm__("r9") = in[5];

	__asm__ volatile("syscall"
			 : "=a"(result)
			 : "a"(number), "D"(in[0]), "S"(in[1]), "d"(in[2]), "r"(fourth), "r"(fifth),
			   "r"(sixth)
			 : "rcx", "r11", "memory");
#elif defined(__aarch64__)
	__asm__ volatile("ldp x0, x1, [%2]; ldp x2, x3, [%2, 16]; ldp x4, x5, [%2, 32]\n"
			 "mov x8, %1; svc 0; mov %0, x0"
			 : "=r"(result)
			 : "r"(number), "r"(in)
			 : "x0", "x1", "x2", "x3", "x4", "x5", "x8", "memory");
#else
	result = NEXT(syscall)(number, in[0], in[1], in[2], in[3], in[4], in[5]);
	if (result == -1)
		result = -errno;
#endif
	return result < -ERRNO_LIMIT ? result : libc_result(result);
}

/* How programs that must run on an older libc reach close_range(). */
__attribute__((no_sanitize("address"))) long syscall(long number, ...)
{
	long in[SYSCALL_ARGUMENTS];
	va_list arguments;

	/* Like libc's, this takes all six however many there are. */
	va_start(arguments, number);
	for (size_t i = 0; i < ARRAY_SIZE(in); i++)
		in[i] = va_arg(arguments, long);
	va_end(arguments);
	if (unlikely(!atomic_load_explicit(&next_syscall, memory_order_relaxed)))
		return call_kernel_early(number, in);
	if (unlikely(number == SYS_close_range))
		return close_range(in[0], in[1], (int)in[2]);
	if (unlikely(number == SYS_close) && !prepare_to_close((int)in[0]))
		return 0;
	return NEXT(syscall)(number, in[0], in[1], in[2], in[3], in[4], in[5]);
}
