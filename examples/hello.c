/*
 * A first program: a client connects to a server by rdma_cm, and sends it one message over an RC
 * QP. docs/tutorial.md builds and runs it.
 */
#include <err.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char message[64];

/* Returns an id that can listen on the address, or one with a QP that can connect to it. */
static struct rdma_cm_id *endpoint_create(const char *address, bool is_server)
{
	struct rdma_addrinfo hints = { .ai_flags = is_server ? RAI_PASSIVE : 0,
				       .ai_port_space = RDMA_PS_TCP };
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
	};
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;

	if (rdma_getaddrinfo(address, "7471", &hints, &info))
		errx(EXIT_FAILURE, "cannot resolve %s", address);
	if (rdma_create_ep(&id, info, NULL, &attr))
		err(EXIT_FAILURE, "rdma_create_ep");
	rdma_freeaddrinfo(info);
	return id;
}

static struct ibv_mr *message_register(struct rdma_cm_id *id)
{
	struct ibv_mr *mr = ibv_reg_mr(id->pd, message, sizeof(message), IBV_ACCESS_LOCAL_WRITE);

	if (!mr)
		err(EXIT_FAILURE, "ibv_reg_mr");
	return mr;
}

static void connection_close(struct rdma_cm_id *id, struct ibv_mr *mr)
{
	rdma_disconnect(id);
	ibv_dereg_mr(mr);
	rdma_destroy_ep(id);
}

static void run_server(const char *address)
{
	struct rdma_cm_id *listener = endpoint_create(address, true);
	struct rdma_cm_id *id;
	struct ibv_wc wc;

	if (rdma_listen(listener, 1) || rdma_get_request(listener, &id))
		err(EXIT_FAILURE, "cannot listen");
	struct ibv_mr *mr = message_register(id);
	if (rdma_post_recv(id, NULL, message, sizeof(message), mr) || rdma_accept(id, NULL) ||
	    rdma_get_recv_comp(id, &wc) != 1)
		err(EXIT_FAILURE, "cannot receive");
	if (wc.status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "the receive failed: %s", ibv_wc_status_str(wc.status));
	printf("received: %.*s\n", (int)wc.byte_len, message);
	connection_close(id, mr);
	rdma_destroy_ep(listener);
}

static void run_client(const char *address)
{
	struct rdma_cm_id *id = endpoint_create(address, false);
	struct ibv_mr *mr = message_register(id);
	struct ibv_wc wc;

	if (rdma_connect(id, NULL))
		err(EXIT_FAILURE, "rdma_connect");
	snprintf(message, sizeof(message), "hello from the client");
	if (rdma_post_send(id, NULL, message, strlen(message), mr, IBV_SEND_SIGNALED) ||
	    rdma_get_send_comp(id, &wc) != 1)
		err(EXIT_FAILURE, "cannot send");
	if (wc.status != IBV_WC_SUCCESS)
		errx(EXIT_FAILURE, "the send failed: %s", ibv_wc_status_str(wc.status));
	printf("sent: %s\n", message);
	connection_close(id, mr);
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], "server") == 0)
		run_server(argv[2]);
	else if (argc == 3 && strcmp(argv[1], "client") == 0)
		run_client(argv[2]);
	else
		errx(EXIT_FAILURE, "usage: hello server|client SERVER_ADDRESS");
	return EXIT_SUCCESS;
}
