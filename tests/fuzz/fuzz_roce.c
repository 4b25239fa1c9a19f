/* roce's send, receive and completion rings, and its windows, with live QPs behind them. */
#include "fuzz/live/program.h"

void fuzz_target(void)
{
	program_fuzz_rings(&roce_kit);
}
