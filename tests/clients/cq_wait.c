/*
 * Usage: cq_wait sleep|poll
 *
 * Waits for messages from itself on libfabric's efa-direct fabric, and compares their bytes.
 * sleep: in fi_cq_sread(), while a second thread sends each message only after a pause.
 * poll:  in fi_cq_read(). Its own calls must run the adapter, without help from another thread.
 */
#include <err.h>
#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	MESSAGES = 40,
	LENGTH = 1000,
	PAUSE_US = 5000,
	WAIT_LIMIT_MS = 20000,
	FEW_READS = 4,
};

#define MUST(call) must(call, #call)

static struct {
	char sent[MESSAGES][LENGTH];
	char received[MESSAGES][LENGTH];
} memory;
static struct fid_ep *endpoint;
static struct fid_cq *send_cq;
static struct fid_cq *receive_cq;
static struct fid_mr *region;
static fi_addr_t own_address;

static void must(ssize_t result, const char *call)
{
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", call, fi_strerror((int)-result));
}

static struct fi_info *find_adapter(void)
{
	struct fi_info *hints = fi_allocinfo();
	struct fi_info *info;

	hints->caps = FI_MSG;
	hints->mode = FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->domain_attr->threading = FI_THREAD_SAFE;
	hints->domain_attr->mr_mode =
		FI_MR_LOCAL | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_VIRT_ADDR;
	hints->fabric_attr->name = strdup("efa-direct");
	MUST(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	fi_freeinfo(hints);
	return info;
}

static void open_endpoint(struct fi_info *info)
{
	struct fi_cq_attr waitable = { .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_UNSPEC };
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *addresses;
	char name[FI_NAME_MAX];
	size_t length = sizeof(name);

	MUST(fi_fabric(info->fabric_attr, &fabric, NULL));
	MUST(fi_domain(fabric, info, &domain, NULL));
	MUST(fi_cq_open(domain, &waitable, &send_cq, NULL));
	MUST(fi_cq_open(domain, &waitable, &receive_cq, NULL));
	MUST(fi_av_open(domain, &(struct fi_av_attr){ .type = FI_AV_TABLE }, &addresses, NULL));
	MUST(fi_endpoint(domain, info, &endpoint, NULL));
	MUST(fi_ep_bind(endpoint, &send_cq->fid, FI_TRANSMIT));
	MUST(fi_ep_bind(endpoint, &receive_cq->fid, FI_RECV));
	MUST(fi_ep_bind(endpoint, &addresses->fid, 0));
	MUST(fi_enable(endpoint));
	MUST(fi_getname(&endpoint->fid, name, &length));
	MUST(fi_av_insert(addresses, name, 1, &own_address, 0, NULL));
	MUST(fi_mr_reg(domain, &memory, sizeof(memory), FI_SEND | FI_RECV, 0, 0, 0, &region, NULL));
}

static void *send_slowly(void *unused)
{
	struct fi_cq_msg_entry completion;
	struct fi_context2 context;

	for (int i = 0; i < MESSAGES; i++) {
		usleep(PAUSE_US);
		MUST(fi_send(endpoint, memory.sent[i], LENGTH, fi_mr_desc(region), own_address,
			     &context));
		MUST(fi_cq_sread(send_cq, &completion, 1, NULL, WAIT_LIMIT_MS));
	}
	return unused;
}

static void expect_message(int i, const struct fi_cq_msg_entry *completion)
{
	if (completion->len != LENGTH || memcmp(memory.received[i], memory.sent[i], LENGTH) != 0)
		errx(EXIT_FAILURE, "message %d is wrong", i);
}

static void wait_by_sleeping(void)
{
	struct fi_cq_msg_entry completion;
	pthread_t sender;

	MUST(-pthread_create(&sender, NULL, send_slowly, NULL));
	for (int i = 0; i < MESSAGES; i++) {
		MUST(fi_cq_sread(receive_cq, &completion, 1, NULL, WAIT_LIMIT_MS));
		expect_message(i, &completion);
	}
	pthread_join(sender, NULL);
}

/* Returns how many reads it took. */
static long poll_cq(struct fid_cq *cq, struct fi_cq_msg_entry *completion)
{
	long reads = 1;
	ssize_t result;

	while ((result = fi_cq_read(cq, completion, 1)) == -FI_EAGAIN)
		reads++;
	MUST(result);
	return reads;
}

static void wait_by_polling(void)
{
	struct fi_cq_msg_entry completion;
	struct fi_context2 context;
	int prompt = 0;

	for (int i = 0; i < MESSAGES; i++) {
		MUST(fi_send(endpoint, memory.sent[i], LENGTH, fi_mr_desc(region), own_address,
			     &context));
		prompt += poll_cq(receive_cq, &completion) <= FEW_READS;
		expect_message(i, &completion);
		poll_cq(send_cq, &completion);
	}
	/* A read does not wait for the adapter's thread, which now and then is running it. */
	if (prompt < MESSAGES / 2)
		errx(EXIT_FAILURE, "only %d messages came within %d reads", prompt, FEW_READS);
}

int main(int argc, char **argv)
{
	struct fi_context2 contexts[MESSAGES];

	open_endpoint(find_adapter());
	for (int i = 0; i < MESSAGES; i++) {
		for (int at = 0; at < LENGTH; at++)
			memory.sent[i][at] = (char)(1 + i + at % 101);
		MUST(fi_recv(endpoint, memory.received[i], LENGTH, fi_mr_desc(region),
			     FI_ADDR_UNSPEC, &contexts[i]));
	}
	if (argc > 1 && strcmp(argv[1], "poll") == 0)
		wait_by_polling();
	else
		wait_by_sleeping();
	printf("%d bytes verified\n", MESSAGES * LENGTH);
	return EXIT_SUCCESS;
}
