/* Catches a provider's stores with page protection. The device's own mapping is not affected. */
#include "support/doorbell_trace.h"

#include <signal.h>

#include "support/pages.h"
#include "support/suite.h"

static struct {
	volatile uint32_t *doorbell;
	struct pages doorbell_page;
	struct pages ring;
	bool rung; /* since the ring was last written */
	struct doorbell_trace trace;
	struct sigaction displaced;
} tracer;

static void set_rung(bool rung)
{
	if (tracer.rung && tracer.trace.count < DOORBELL_TRACE_LIMIT)
		tracer.trace.values[tracer.trace.count++] = *tracer.doorbell;
	tracer.rung = rung;
	pages_set_writable(tracer.doorbell_page, rung);
	pages_set_writable(tracer.ring, !rung);
}

static void on_fault(int signal, siginfo_t *info, void *context)
{
	(void)context;
	if (pages_contain(tracer.rung ? tracer.ring : tracer.doorbell_page, info->si_addr))
		set_rung(!tracer.rung);
	else
		sigaction(signal, &tracer.displaced, NULL);
}

void doorbell_trace_start(uint32_t *doorbell, void *ring, size_t ring_size)
{
	struct sigaction action = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };

	tracer.doorbell = doorbell;
	tracer.doorbell_page = pages_around(doorbell, sizeof(*doorbell));
	tracer.ring = pages_around(ring, ring_size);
	tracer.trace.count = 0;
	assert_int_equal(sigaction(SIGSEGV, &action, &tracer.displaced), 0);
	set_rung(false);
}

struct doorbell_trace doorbell_trace_stop(void)
{
	set_rung(false);
	pages_set_writable(tracer.doorbell_page, true);
	sigaction(SIGSEGV, &tracer.displaced, NULL);
	return tracer.trace;
}
