#include "check/unmapped.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check/mrs.h"

enum {
	UNMAPPING_LIMIT = 256
};

static struct sigaction previous_action;

static struct unmapping {
	struct address_range pages;
	struct stack stack;
} unmappings[UNMAPPING_LIMIT];
static uint64_t unmapping_count;

void check_unmapping(struct address_range pages)
{
	struct unmapping *newest = &unmappings[unmapping_count++ % UNMAPPING_LIMIT];

	newest->pages = pages;
	stack_take(&newest->stack);
}

const struct stack *unmapped_find_site(uintptr_t address)
{
	for (uint64_t age = 1; age <= unmapping_count && age <= UNMAPPING_LIMIT; age++) {
		const struct unmapping *one =
			&unmappings[(unmapping_count - age) % UNMAPPING_LIMIT];

		if (address >= one->pages.start && address < one->pages.end)
			return one->stack.depth ? stack_intern(&one->stack) : NULL;
	}
	return NULL;
}

/* Not mmap(), which MPI's memory hooks patch. */
static bool map_blank_page(uintptr_t address)
{
	long size = sysconf(_SC_PAGESIZE);
	long page = (long)address & -size;

	return syscall(SYS_mmap, page, size, PROT_READ | PROT_WRITE,
		       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0L) == page;
}

/*
 * Inside verbsim only a device or the checker touches registered memory, so the engine's lock is
 * held.
 */
static bool report_and_map(uintptr_t address)
{
	return mrs_report_unmapped(address) && map_blank_page(address);
}

static void pass_on(int signal_number, siginfo_t *info, void *context)
{
	bool was_sent = info->si_code <= 0;

	if (previous_action.sa_handler == SIG_IGN && was_sent)
		return;
	if (previous_action.sa_handler == SIG_DFL || previous_action.sa_handler == SIG_IGN) {
		/*
		 * A real fault recurs when the handler returns, so only a sent signal is raised
		 * again.
		 */
		sigaction(signal_number, &previous_action, NULL);
		if (was_sent)
			(void)raise(signal_number);
		return;
	}
	if (previous_action.sa_flags & SA_RESETHAND)
		(void)signal(signal_number, SIG_DFL);
	if (previous_action.sa_flags & SA_SIGINFO)
		previous_action.sa_sigaction(signal_number, info, context);
	else
		previous_action.sa_handler(signal_number);
}

static void on_fault(int signal_number, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	bool is_ours = info->si_code == SEGV_MAPERR && stack_was_in_verbsim() &&
		       report_and_map((uintptr_t)info->si_addr);

	errno = saved_errno;
	if (!is_ours)
		pass_on(signal_number, info, context);
}

void unmapped_catch_faults(void)
{
	struct sigaction action;

	sigaction(SIGSEGV, NULL, &previous_action);
	action = previous_action;
	action.sa_sigaction = on_fault;
	action.sa_flags =
		(previous_action.sa_flags & (SA_ONSTACK | SA_NODEFER | SA_RESTART)) | SA_SIGINFO;
	sigaction(SIGSEGV, &action, NULL);
}
