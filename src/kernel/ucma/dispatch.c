#include "kernel/ucma/dispatch.h"

#include "kernel/ucma/claims.h"
#include "transport/cm/cm.h"
#include "util/caller_state.h"

static int find_listening_slot(const struct port *port, const struct cm_message *request)
{
	struct caller_state caller;
	struct cm_ip_header header;
	struct claim wanted;
	int slot;

	if (!cm_decode_ip_header(request, &header))
		return -EINVAL;
	wanted = claim_of_service(request->service_id, &header.destination);
	caller = caller_state_save();
	slot = claims_find_listener(port->fabric, &port->address, &wanted);
	caller_state_restore(caller);
	return slot;
}

unsigned cm_dispatch(const struct ib_port *port, const struct ib_packet *packet)
{
	struct cm_message message;
	int slot = -EINVAL;

	if (!cm_read_message(packet, &message))
		return port->port.slot;
	if (message.kind == CM_REQ || message.kind == CM_SIDR_REQ)
		slot = find_listening_slot(&port->port, &message);
	else if (message.recipient_id)
		slot = (int)(message.recipient_id >> CM_SERIAL_BITS);
	return slot < 0 ? port->port.slot : (unsigned)slot;
}
