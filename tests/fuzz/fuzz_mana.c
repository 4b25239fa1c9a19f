/* MANA's queues, doorbells and rollback block, with live QPs behind them. */
#include "fuzz/live/program.h"

void fuzz_target(void)
{
	program_fuzz_rings(&mana_kit);
}
