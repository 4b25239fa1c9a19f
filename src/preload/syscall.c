/*
 * syscall(), for the calls whose libc functions are wrapped too. Programs that must run on an older
 * libc come this way, and so do the memory hooks of MPI libraries. prctl() is only a system call,
 * so it comes this way too.
 */
#include <sched.h>
#include <stdarg.h>
#include <sys/prctl.h>

#include "kernel/memory/address_space.h"
#include "link/shm/ptracer.h"
#include "preload/closing.h"
#include "util/system_call.h"

enum {
	PRCTL_ARGUMENTS = 4 /* after the option */
};

static long pass_on(long number, const long in[SYSTEM_CALL_ARGUMENTS])
{
	return NEXT(syscall)(number, in[0], in[1], in[2], in[3], in[4], in[5]);
}

static long change_address_space(long number, const long in[SYSTEM_CALL_ARGUMENTS])
{
	const void *address = pointer_from(in[0]);
	struct space_change change = { 0 };
	long result;

	if (number == SYS_mmap)
		before_mmap(address, in[1], (int)in[2], (int)in[3], (int)in[4], in[5]);
	else if (number == SYS_munmap)
		before_munmap(address, in[1]);
	else if (number == SYS_madvise)
		before_madvise(address, in[1], (int)in[2]);
	else if (number == SYS_brk)
		before_brk(address);
	else if (number == SYS_shmat)
		before_shmat((int)in[0], pointer_from(in[1]), (int)in[2]);
	else if (number == SYS_shmdt)
		before_shmdt(address);
	else if (number == SYS_mremap)
		change = before_mremap(address, in[1], in[2], (int)in[3], pointer_from(in[4]));
	else
		change = before_mprotect(address, in[1], (int)in[2]);
	result = pass_on(number, in);
	if (number == SYS_madvise)
		after_madvise(address, in[1], (int)in[2]);
	else if (number == SYS_mremap)
		after_mremap(change, pointer_from(result));
	else if (number == SYS_mprotect || number == SYS_pkey_mprotect)
		after_mprotect(change, (int)in[2], (int)result);
	return result;
}

static long dispatch(long number, const long in[SYSTEM_CALL_ARGUMENTS])
{
	switch (number) {
	case SYS_close_range:
		return close_range(in[0], in[1], (int)in[2]);
	case SYS_close:
		return prepare_to_close((int)in[0]) ? pass_on(number, in) : 0;
	case SYS_unshare:
		return unshare((int)in[0]);
	case SYS_setns:
		return setns((int)in[0], (int)in[1]);
	case SYS_prctl:
		if (in[0] == PR_SET_PTRACER)
			ptracer_note_choice();
		return pass_on(number, in);
	case SYS_read:
	case SYS_readv:
		return after_read((int)in[0], pass_on(number, in));
	case SYS_exit_group:
		process_end_abruptly();
		return pass_on(number, in);
	case SYS_execve:
	case SYS_execveat:
		process_repeat_acks();
		return pass_on(number, in);
	case SYS_mmap:
	case SYS_munmap:
	case SYS_mremap:
	case SYS_madvise:
	case SYS_mprotect:
	case SYS_pkey_mprotect:
	case SYS_brk:
	case SYS_shmat:
	case SYS_shmdt:
		return change_address_space(number, in);
	default:
		return pass_on(number, in);
	}
}

__attribute__((no_sanitize("address"))) long syscall(long number, ...)
{
	long in[SYSTEM_CALL_ARGUMENTS];
	va_list arguments;
	long result;

	/* Like libc's syscall(), read all six arguments, however many were passed. */
	va_start(arguments, number);
	for (size_t i = 0; i < ARRAY_SIZE(in); i++)
		in[i] = va_arg(arguments, long);
	va_end(arguments);
	if (likely(atomic_load_explicit(&next_syscall, memory_order_relaxed)))
		return dispatch(number, in);
	/*
	 * libc's syscall() is not resolved yet. Allocators call it while they start, to avoid
	 * wrappers, and dlsym() might allocate. So make the system call directly.
	 */
	result = system_call_with(number, in);
	return system_call_failed(result) ? libc_result(result) : result;
}

__attribute__((no_sanitize("address"))) int prctl(int option, ...)
{
	long in[PRCTL_ARGUMENTS];
	va_list arguments;

	va_start(arguments, option);
	for (size_t i = 0; i < ARRAY_SIZE(in); i++)
		in[i] = va_arg(arguments, long);
	va_end(arguments);
	return (int)syscall(SYS_prctl, (long)option, in[0], in[1], in[2], in[3]);
}
