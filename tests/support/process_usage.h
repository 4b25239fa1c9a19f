/* What the process has, as /proc shows it. */
#pragma once

int count_descriptors(void);
int count_threads(void);

/* Mappings whose line in /proc/self/maps contains `text`. */
int count_mappings(const char *text);
