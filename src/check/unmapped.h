/*
 * Detects memory that was unmapped while registered. Asking the kernel before each access would
 * cost more than the access, so the SIGSEGV is caught instead. A blank page then replaces the one
 * that hardware would have kept pinned. Any other fault goes to the previous handler.
 */
#pragma once

void unmapped_catch_faults(void);
