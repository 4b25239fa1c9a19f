/* Writes users' text so that it stays text. */
#pragma once

#include <stdio.h>

/* As one word of a POSIX shell's command line. */
void quoting_write_word(const char *word, FILE *out);
