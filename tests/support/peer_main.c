/* The program that peer_run() starts. */
#include "support/peer.h"

int main(void)
{
	suite_abort_on_failure();
	if (provider_confirm(NULL))
		return 1;
	peer_serve(&(unsigned){ 0 });
	return 0;
}
