/* Living under a seccomp filter. One that only refuses calls needs nothing from here. */
#pragma once

#include <stdbool.h>

/* Whether our filter, which programs inherit, kills a process that reaches into another's memory.
 */
bool seccomp_punishes_single_copy(void);

/* For when SIGSYS has ended the program, which a filter of its own may have done. */
void seccomp_explain_death(void);
