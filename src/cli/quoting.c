#include "cli/quoting.h"

#include <string.h>

#define PLAIN_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/._-+=,:%@"

void quoting_write_word(const char *word, FILE *out)
{
	if (word[0] && !word[strspn(word, PLAIN_BYTES)]) {
		fputs(word, out);
		return;
	}
	fputc('\'', out);
	for (; *word; word++)
		if (*word == '\'')
			fputs("'\\''", out);
		else
			fputc(*word, out);
	fputc('\'', out);
}
