/* A display on standard output, a terminal, that is drawn again and again until `q` is typed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void screen_open(void);
void screen_close(void);

/* Whether all of the text's lines fit. */
bool screen_has_room(const char *text);

/* Replaces what is shown. Text that does not fit is cut off. */
void screen_draw(const char *text);

/* Waits that long, even without a display. Returns false as soon as the user quits. */
bool screen_wait(uint64_t interval_ns);
