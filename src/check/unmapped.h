/*
 * Memory that was unmapped while registered. Asking the kernel before each access would cost more
 * than the access, so the fault is caught instead. A blank page then stands in for the one that
 * hardware would have kept pinned. Any other fault goes to whoever would have had it.
 */
#pragma once

void unmapped_catch_faults(void);
