/*
 * Each built-in library, and the hooks, have their own copy of util/log.c and of this file. It
 * sends their refusals on to the checker, which is in libverbsim.so.
 */
#include "util/log.h"
#include "verbs/doorbell_calls.h"

__attribute__((constructor)) static void relay_refusals(void)
{
	log_on_refusal = verbsim_refused;
}
