#include "fuzz/live/machine.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "check/check.h"
#include "engine/engine.h"
#include "engine/state.h"
#include "fuzz/input.h"
#include "fuzz/live/arena.h"
#include "fuzz/live/wrap.h"
#include "fuzz/scratch.h"
#include "kernel/uverbs/object.h"
#include "rundir/directory.h"
#include "support/suite.h"
#include "util/entropy.h"
#include "util/random.h"

#define DEVICES                                                                                    \
	"+device=efa,addr=127.0.0.2+device=efa,addr=127.0.0.3"                                     \
	"+device=efa,addr=127.0.0.3,profile=v1"                                                    \
	"+device=mana,addr=127.0.0.2+device=mana,addr=127.0.0.3"                                   \
	"+device=roce,addr=127.0.0.7+device=roce,addr=127.0.0.8"                                   \
	"+device=hfi1,addr=127.0.0.4+device=hfi1,addr=127.0.0.5"                                   \
	"+device=hfi1,addr=127.0.0.6,tid_rdma=off,max_qp_wrs=256"

#define SHORTEST_TICK_NS UINT64_C(64)
#define LONGEST_TICK_NS (10 * NS_PER_MS)
/* Some timers are set for hours, and many such skips would run the clock out. */
#define LONGEST_SKIP_NS (60 * NS_PER_S)

enum {
	TURN_LIMIT = 64,
	/* Far more than an input uses, but soon reached if each leaves one behind. */
	DESCRIPTOR_LIMIT = 256,
};

static uint64_t now_ns = NS_PER_S;
static uint64_t tick_ns;
static struct random entropy;
static bool spins_on_memory; /* which has responders allow early writes */

WRAPPED(clock_gettime);
WRAPPED(entropy_draw);
WRAPPED(engine_thread_start);
WRAPPED(engine_thread_wake);
WRAPPED(engine_thread_join);

/* Whoever keeps reading the clock is waiting for it, so it runs ever faster until the next turn. */
int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
	if (clock != CLOCK_MONOTONIC)
		return __real_clock_gettime(clock, time);
	tick_ns = MIN_OF(tick_ns + tick_ns / 4 + SHORTEST_TICK_NS, LONGEST_TICK_NS);
	now_ns += tick_ns;
	*time = timespec_from_ns(now_ns);
	return 0;
}

uint64_t __wrap_entropy_draw(void)
{
	return random_next(&entropy);
}

int __wrap_engine_thread_start(void)
{
	static struct engine_thread nobody;

	engine.thread = &nobody;
	return 0;
}

void __wrap_engine_thread_wake(const struct engine_thread *thread)
{
	(void)thread;
}

void __wrap_engine_thread_join(struct engine_thread *thread)
{
	(void)thread;
}

static void enter_run(enum fabric_link link)
{
	static struct run_config run;
	struct user_error user_error;
	char *text;

	if (run_config_decode("name=-+fabric=/" DEVICES, &run, &user_error) ||
	    fabric_directory_join(&run.fabric, fuzz_scratch_directory(), &user_error) < 0)
		fail_msg("%s", user_error.text);
	run.fabric.link = link;
	text = run_config_encode(&run);
	setenv(RUN_CONFIG_VARIABLE, text, 1);
	free(text);
	check_start(&run.fabric, "", true);
}

void machine_close_all(void)
{
	for (int fd = 0; fd < (int)descriptor_bound; fd++)
		if (descriptor_ops(fd))
			machine_close(fd);
}

static void stop(void *unused)
{
	(void)unused;
	machine_close_all();
	assert_int_equal(object_handles.used, 0);
	assert_in_range(descriptor_bound, 0, DESCRIPTOR_LIMIT);
	id_table_free(&object_handles);
	arena_check_and_clear();
}

const struct run_config *machine_start(enum fabric_link link)
{
	static bool has_run;

	if (!has_run)
		enter_run(link);
	has_run = true;
	entropy = (struct random){ 1 };
	tick_ns = 0;
	check_is_on = fuzz_one_in(4);
	spins_on_memory = !check_is_on && fuzz_one_in(2);
	suite_defer(stop, NULL);
	return run_config_get();
}

const struct nic_config *machine_first_adapter(const char *model)
{
	const struct nic_config *device = run_config_get()->devices;

	while (strcmp(device->model->name, model) != 0)
		device++;
	return device;
}

const struct nic_config *machine_any_adapter(const char *model)
{
	const struct nic_config *first = machine_first_adapter(model);
	unsigned count = 1;

	while (first[count].model == first->model)
		count++;
	return &first[(1 + fuzz_below(count)) % count];
}

bool machine_work(void)
{
	unsigned activity = 0;

	tick_ns = 0;
	engine_enter();
	if (engine.thread) {
		engine.reactor.interrupts_program = spins_on_memory;
		reactor_dispatch(&engine.reactor);
		activity = engine_poll_ports();
		activity |= engine_poll_watches_and_timers(clock_now_ns());
	}
	engine_leave();
	return activity & PORT_WORKED;
}

void machine_settle(void)
{
	for (unsigned turn = 0; turn < TURN_LIMIT && machine_work(); turn++)
		continue;
}

bool machine_wait(void)
{
	uint64_t deadline_ns = timer_queue_deadline_ns(&engine.reactor.timers);

	if (deadline_ns != NEVER_NS && deadline_ns > now_ns)
		now_ns = MIN_OF(deadline_ns, now_ns + LONGEST_SKIP_NS);
	machine_settle();
	return deadline_ns != NEVER_NS;
}

ssize_t machine_write(int fd, const void *bytes, size_t size)
{
	const struct file_ops *ops = descriptor_ops(fd);
	ssize_t result = ops ? ops->write(fd, bytes, size) : -EBADF;

	if (result != (ssize_t)size)
		assert_in_range(-result, 1, EHWPOISON);
	return result;
}

void machine_close(int fd)
{
	descriptor_closing(fd);
	close(fd);
}
