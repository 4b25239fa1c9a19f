/*
 * Hides a peer's death from verbsim's thread, which otherwise notices it within microseconds. A
 * program that links test_hang_ups gets this file's syscall() in place of libc's.
 */
#pragma once

/* In this process alone, until they are revealed or the test ends. */
void hang_ups_hide(void);
void hang_ups_reveal(void);

/* Returns once the thread would have read one. */
void hang_ups_await_hidden(void);
