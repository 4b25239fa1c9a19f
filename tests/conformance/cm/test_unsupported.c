/* An adapter without a connection manager. */
#include "conformance/cm/ids.h"

TEST_CASE(no_address_resolves)
{
	struct rdma_cm_id *id = id_new();

	assert_ok(rdma_resolve_addr(id, NULL, address_of(HOST, PORT), 1));
	assert_event(id, RDMA_CM_EVENT_ADDR_ERROR, -ENODEV);
	assert_null(id->verbs);
}

TEST_CASE(only_the_wildcard_can_be_bound)
{
	assert_fails(rdma_bind_addr(id_new(), address_of(HOST, PORT)), ENODEV);
	assert_null(id_listening("0.0.0.0", PORT, 0)->verbs);
}
