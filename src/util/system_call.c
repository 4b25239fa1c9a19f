#include "util/system_call.h"

#include <dlfcn.h>
#include <errno.h>

long system_call_with(long number, const long in[SYSTEM_CALL_ARGUMENTS])
{
	long result;

#if defined(__x86_64__)
	__asm__ volatile("mov 24(%5), %%r10; mov 32(%5), %%r8; mov 40(%5), %%r9; syscall"
			 : "=a"(result)
			 : "a"(number), "D"(in[0]), "S"(in[1]), "d"(in[2]), "r"(in)
			 : "rcx", "r8", "r9", "r10", "r11", "memory");
#elif defined(__aarch64__)
	__asm__ volatile("ldp x0, x1, [%2]; ldp x2, x3, [%2, 16]; ldp x4, x5, [%2, 32]\n"
			 "mov x8, %1; svc 0; mov %0, x0"
			 : "=r"(result)
			 : "r"(number), "r"(in)
			 : "x0", "x1", "x2", "x3", "x4", "x5", "x8", "memory");
#else
	static long (*_Atomic libc_syscall)(long, ...);
	int saved_errno = errno;

	if (!libc_syscall)
		libc_syscall = dlsym(RTLD_NEXT, "syscall");
	result = libc_syscall(number, in[0], in[1], in[2], in[3], in[4], in[5]);
	if (result == -1)
		result = -errno;
	errno = saved_errno;
#endif
	return result;
}
