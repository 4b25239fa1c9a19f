/*
 * Under `--check`, looks twice a second for what the process has been waiting for (check/waits.h).
 * Everything here needs the engine's lock.
 */
#pragma once

/* Call as each adapter starts and stops. */
void watchdog_hold(void);
void watchdog_release(void);

void watchdog_reset_in_child(void);
