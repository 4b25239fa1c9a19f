/* EFA's WQEs, receive descriptors and doorbells, with live QPs behind them. */
#include "fuzz/live/program.h"

void fuzz_target(void)
{
	program_fuzz_rings(&efa_kit);
}
