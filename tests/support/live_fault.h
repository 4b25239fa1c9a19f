/* `verbsim fault`, on the test's own fabric. */
#pragma once

/* Returns once the fault is in force. It lasts until the test ends. */
void live_fault_give(const char *arguments);
