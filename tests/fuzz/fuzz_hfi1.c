/* hfi1's post commands, and the heads, tails and entries of its shared rings, with live QPs behind
 * them. */
#include "fuzz/live/program.h"

void fuzz_target(void)
{
	program_fuzz_rings(&hfi1_kit);
}
