/* Support for seccomp filters that kill. A filter that only returns errors needs nothing here. */
#pragma once

#include <stdbool.h>

/*
 * Whether this process's seccomp filter, which programs inherit, kills a caller of
 * process_vm_readv() or process_vm_writev().
 */
bool seccomp_kills_single_copy(void);

/* Prints advice after the program has died of SIGSYS, perhaps from a filter that it installed. */
void seccomp_explain_death(void);
