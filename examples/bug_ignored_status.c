/*
 * BUG: it takes any completion for a success, and so reports a lost message as delivered. Run it on
 * MANA or hfi1, with a `--fault` that fails its request.
 */
#include "bug_example.h"

int main(int argc, char **argv)
{
	bool fixed = is_fixed(argc, argv);
	struct channel channel = channel_open(64);
	struct ibv_wc wc;

	channel_expect(&channel);
	CHECK(channel_send(&channel, 1) == 0);
	while (ibv_poll_cq(channel.sender->send_cq, 1, &wc) == 0)
		continue;
	if (fixed && wc.status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "not delivered: %s", ibv_wc_status_str(wc.status));
	puts("delivered");
	channel_close(&channel);
	return EXIT_SUCCESS;
}
