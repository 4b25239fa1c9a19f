/* A file that all of a churn's processes map, to share state without going through the adapter. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "util/clock.h"

/* Far longer than any stop, timeout or wait for a core. */
#define HANG_NS (40 * NS_PER_S)

enum {
	SURVIVOR_COUNT = 2,
	HOST_COUNT = 3, /* the last has no survivor, so it is empty at times */
	/* Entries are reused in turn, long after their users have gone. */
	BOARD_RING = 1 << 16,
};

enum tally {
	TALLY_BYTES,
	TALLY_REQUESTS,
	TALLY_RALLIES,
	TALLY_SESSIONS,
	TALLY_CM_SESSIONS,
	TALLY_TEARDOWNS,
	TALLY_FAILED_REQUESTS,
	TALLY_TIMEOUTS,
	TALLY_RUNS,
	TALLY_FORKS,
	TALLY_STOPS,
	TALLY_KILLS,
	TALLY_COUNT
};

/* One `verbsim run`, with all that it forks. The survivors' come first. */
struct board_run {
	_Atomic uint64_t progressed_at_ns;
	atomic_bool is_doomed; /* set before it is killed */
};

/* One end of a session. */
struct board_seat {
	_Atomic uint64_t seen_at_ns;
	_Atomic uint64_t stalled_at_ns; /* when it last ran again after a long stall */
	atomic_bool is_leaving;         /* set before it does anything to fail a request */
	atomic_bool is_tidying_up;      /* it got to the end alive */
};

struct board_survivor {
	_Atomic pid_t pid; /* set once it takes calls */
	_Atomic uint64_t rounds;
	_Atomic uint64_t heap_bytes;
	_Atomic unsigned idle_in_pause; /* the last pause in which it had no session and no child */
};

struct board {
	char model[16];
	bool is_udp;
	pid_t supervisor;
	_Atomic unsigned pause; /* while not 0, no session may begin */
	atomic_bool is_over;
	atomic_bool has_failed;
	_Atomic uint32_t seats_taken;
	_Atomic uint32_t survivors_offspring; /* those that opened the adapter */
	_Atomic uint64_t tallies[TALLY_COUNT];
	struct board_survivor survivors[SURVIVOR_COUNT];
	struct board_run runs[BOARD_RING];
	struct board_seat seats[BOARD_RING];
};

extern struct board *board;

/* In the current directory. The first process to do so makes it. */
void board_map(void);

/* Survivor N lives on host N. */
const char *host_address(unsigned host);

void nap(uint64_t ns);

/* A descriptor that becomes readable when the process has ended, or -1 if it has. */
int watch_process(pid_t pid);

/* How long a process's threads have waited for a core, in all. A wait counts once it is over. */
uint64_t starvation_ns(pid_t pid);
