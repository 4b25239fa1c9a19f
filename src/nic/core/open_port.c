#include "nic/core/open_port.h"

#include "engine/work.h"

int nic_open_port(struct nic *nic, struct port *port)
{
	struct nic_identity identity;
	int err;

	nic->config->model->identify(nic->config, &identity);
	port->fabric = nic->config->fabric;
	port->counters = nic->counters;
	port->faults = nic->faults;
	port->address = identity.address;
	port->network = nic->config->model->network;
	port->host = nic->config->host;
	port->spare_udp_socket = &nic->spare_udp_socket;
	err = engine_open_port(port);
	if (!err)
		nic->first_qp_index = numbering_first_qp_index(nic->numbering, port->slot);
	return err;
}

uint32_t nic_use_qp_index(const struct nic *nic, const struct port *port, uint32_t id)
{
	return numbering_use_qp_index(nic->numbering, port->slot, nic->first_qp_index, id);
}
