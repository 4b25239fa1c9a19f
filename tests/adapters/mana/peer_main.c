/* The peer of a test, when it has a run of its own. */
#include "adapters/mana/support/peer.h"

int main(void)
{
	suite_abort_on_failure();
	peer_serve(NULL);
	return 0;
}
