/* Which call is to fail. A site is known by its return addresses, which fork() keeps. */
#include "stress/lifecycle/points.h"

#include <errno.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "util/bits.h"

struct code_range {
	uintptr_t start;
	size_t size;
};

static struct code_range ranges[16];
static unsigned range_count;

static pthread_mutex_t survey_lock = PTHREAD_MUTEX_INITIALIZER;
static struct survey *current_survey;

static const struct site *target;
static atomic_bool has_stopped;
static atomic_int calls_to_spare;
static atomic_int injected_errno;

static int note_ranges(struct dl_phdr_info *library, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	if (!strstr(library->dlpi_name, "/lib/verbsim/") && !strstr(library->dlpi_name, "/.lib-"))
		return 0;
	for (int i = 0; i < library->dlpi_phnum && range_count < ARRAY_SIZE(ranges); i++) {
		const ElfW(Phdr) *segment = &library->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			ranges[range_count++] =
				(struct code_range){ library->dlpi_addr + segment->p_vaddr,
						     segment->p_memsz };
	}
	return 0;
}

void points_prepare(void)
{
	void *frame;

	backtrace(&frame, 1); /* loads the unwinder */
	dl_iterate_phdr(note_ranges, NULL);
}

bool is_in_verbsim(const void *code)
{
	for (unsigned i = 0; i < range_count; i++)
		if ((uintptr_t)code - ranges[i].start < ranges[i].size)
			return true;
	return false;
}

static struct site current_site(const char *function)
{
	struct site site = { .function = function };
	void *frames[2 * SITE_FRAME_LIMIT];
	int depth = backtrace(frames, ARRAY_SIZE(frames));

	for (int i = 0, kept = 0; i < depth && kept < SITE_FRAME_LIMIT; i++)
		if (is_in_verbsim(frames[i]))
			site.frames[kept++] = frames[i];
	return site;
}

static bool is_same(const struct site *a, const struct site *b)
{
	return a->function == b->function && memcmp(a->frames, b->frames, sizeof(a->frames)) == 0;
}

static void count_call(struct site site)
{
	struct site *known = current_survey->sites;

	pthread_mutex_lock(&survey_lock);
	while (known->calls && !is_same(known, &site))
		known++;
	if (!known->calls) {
		*known = site;
		if (++current_survey->count == SITE_LIMIT)
			abort();
	}
	known->calls++;
	pthread_mutex_unlock(&survey_lock);
}

bool point_fails(const char *function, const void *caller, int error)
{
	struct site site;

	if (has_stopped || !is_in_verbsim(caller))
		return false;
	if (current_survey)
		count_call(current_site(function));
	if (!target || caller != target->frames[0] || injected_errno)
		return false;
	site = current_site(function);
	if (!is_same(&site, target) || calls_to_spare--)
		return false;
	injected_errno = errno = error;
	return true;
}

void points_survey(struct survey *survey)
{
	current_survey = survey;
}

void points_aim(const struct site *site, unsigned number)
{
	calls_to_spare = (int)number;
	target = site;
}

void points_stop(void)
{
	has_stopped = true;
}

int points_injected_errno(void)
{
	return injected_errno;
}
