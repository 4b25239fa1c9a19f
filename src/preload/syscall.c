/* syscall(), which is wrapped only for the calls that close descriptors. */
#include <stdarg.h>

#include "preload/closing.h"

enum {
	SYSCALL_ARGUMENTS = 6
};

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
