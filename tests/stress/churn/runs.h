/* The supervisor's children: each a `verbsim run`, in a process group of its own. */
#pragma once

#include "board.h"
#include "util/random.h"

enum {
	VISITOR_LIMIT = 3,
	RUN_LIMIT = SURVIVOR_COUNT + VISITOR_LIMIT,
};

struct run {
	pid_t group; /* 0 if there is none. Its leader is reaped last, so the id stays ours */
	unsigned number;
	uint64_t resume_at_ns; /* 0 unless it is stopped */
	uint64_t nudged_at_ns;
};

/* The survivors come first. */
extern struct run runs[RUN_LIMIT];

/* Every run ends when this process does. */
void runs_init(const char *verbsim, const char *member);

/* `faults` may be NULL. */
void run_start(struct run *run, const char *faults, struct random *random);
void run_stop(struct run *run, uint64_t for_ns);
void run_kill(struct run *run);

/* Resumes the runs whose time has come, and reaps. Ends the process if any has failed or hung. */
void runs_tend(void);

/* Gives faults to the runs that are live. */
void runs_give_faults(const char *faults);

/* Runs nothing on the fabric, which clears away what killed runs have left. */
void runs_sweep(void);
