/*
 * For a program under valgrind. Memcheck reports uninitialised bytes that reach a system call or a
 * comparison, but verbsim must carry such bytes as an adapter would.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* A valgrind client request. On a real processor these instructions do nothing. */
static inline void valgrind_request(uint64_t code, uint64_t first, uint64_t second)
{
	const uint64_t request[6] = { code, first, second };

#if defined(__x86_64__)
	__asm__ volatile("rolq $3, %%rdi; rolq $13, %%rdi; rolq $61, %%rdi; rolq $51, %%rdi\n"
			 "xchgq %%rbx, %%rbx"
			 :
			 : "a"(request)
			 : "rdx", "cc", "memory");
#elif defined(__aarch64__)
	__asm__ volatile("mov x4, %0\n"
			 "ror x12, x12, 3; ror x12, x12, 13; ror x12, x12, 51; ror x12, x12, 61\n"
			 "orr x10, x10, x10"
			 :
			 : "r"(request)
			 : "x3", "x4", "cc", "memory");
#else
	(void)request;
#endif
}

enum {
	VALGRIND_CHANGE_SILENCE = 0x1801,
	MEMCHECK_DECLARE_SET = 0x4d430002,
};

/* Between these two calls, valgrind reports no errors for the calling thread. */
static inline void memcheck_disable_errors(void)
{
	valgrind_request(VALGRIND_CHANGE_SILENCE, 1, 0);
}

static inline void memcheck_enable_errors(void)
{
	valgrind_request(VALGRIND_CHANGE_SILENCE, -1, 0);
}

/* Marks bytes as initialised, for a value that was computed from uninitialised ones. */
static inline void memcheck_declare_set(void *bytes, size_t size)
{
	valgrind_request(MEMCHECK_DECLARE_SET, (uintptr_t)bytes, size);
}
