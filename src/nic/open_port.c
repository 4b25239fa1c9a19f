#include "nic/open_port.h"

#include "engine/work.h"

int nic_open_port(const struct nic *nic, struct port *port)
{
	struct nic_identity identity;

	nic->config->model->identify(nic->config, &identity);
	port->fabric = nic->config->fabric;
	port->counters = nic->counters;
	port->faults = nic->faults;
	port->address = identity.address;
	port->network = nic->config->model->network;
	port->host = nic->config->host;
	return engine_open_port(port);
}
