#include "check/check.h"

#include "check/ends.h"
#include "check/marks.h"
#include "check/mrs.h"
#include "check/receives.h"
#include "check/requests.h"
#include "check/stack.h"
#include "check/unmapped.h"

bool check_is_on;

void check_start(const struct fabric_config *fabric, const char *host, bool has_findings)
{
	marks_place(fabric);
	if (has_findings) {
		findings_start(fabric, host);
		ends_start(fabric, host);
		stack_load_unwinder();
		unmapped_catch_faults();
	}
	check_is_on = true;
}

void check_forget_all(void)
{
	mrs_forget_all();
	requests_forget_all();
	receives_forget_all();
}

bool check_has_failed(const struct fabric_config *fabric)
{
	marks_place(fabric);
	return mark_exists(MARK_FAILED);
}
