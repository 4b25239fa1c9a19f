/* Why some input was refused, in words for the user: the value, the limit and the fix. */
#pragma once

struct complaint {
	char text[1024];
};

/* Sets the text and returns -EINVAL. */
int complain(struct complaint *complaint, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* Adds to the text, such as the next item of a list. */
void complaint_append(struct complaint *complaint, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
