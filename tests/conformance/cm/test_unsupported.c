/* An adapter without a connection manager. */
#include "conformance/cm/ids.h"

static void no_address_resolves(NO_STATE)
{
	struct rdma_cm_id *id = id_new();

	assert_ok(rdma_resolve_addr(id, NULL, address_of(HOST, PORT), 1));
	assert_event(id, RDMA_CM_EVENT_ADDR_ERROR, -ENODEV);
	assert_null(id->verbs);
}

static void only_the_wildcard_can_be_bound(NO_STATE)
{
	assert_fails(rdma_bind_addr(id_new(), address_of(HOST, PORT)), ENODEV);
	assert_null(id_listening("0.0.0.0", PORT, 0)->verbs);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(no_address_resolves),
		TEST(only_the_wildcard_can_be_bound),
	};

	return RUN_SUITE(tests);
}
