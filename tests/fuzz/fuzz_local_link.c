/* The local link's greeting, rings and shared header, between real adapters that have traffic. */
#include "fuzz/input.h"
#include "fuzz/live/peer.h"

void fuzz_target(void)
{
	peer_fuzz_traffic(FABRIC_LINK_LOCAL, 4);
}
