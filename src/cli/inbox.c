#include "cli/inbox.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "rundir/messages.h"
#include "util/bits.h"

int inbox_open(struct inbox *inbox, const struct run_options *options)
{
	*inbox = (struct inbox){ .options = options,
				 .socket = run_messages_listen(&options->config.fabric) };
	findings_init(&inbox->findings, options);
	return inbox->socket < 0 ? inbox->socket : 0;
}

static void take_lack(struct inbox *inbox, struct word text)
{
	const struct run_config *config = &inbox->options->config;
	struct user_error unused;
	uint64_t position;
	uint64_t feature;

	if (parse_number(word_take(&text, ' '), "", &position, &unused) || !text.start ||
	    parse_number(text, "", &feature, &unused) || position >= config->device_count ||
	    feature >= NIC_FEATURE_COUNT)
		return;
	inbox->lacking_device = &config->devices[position];
	inbox->lacking_feature = (enum nic_feature)feature;
}

/* A process that gets no answer prints the finding by itself, and so does not lose it. */
static void take_finding(struct inbox *inbox, char *message, int connection)
{
	json_t *finding = finding_parse(message);
	char *answer = NULL;
	size_t length;
	FILE *out = finding ? open_memstream(&answer, &length) : NULL;

	if (out && findings_add(&inbox->findings, finding))
		finding_print_fully(finding, out);
	if (out && fclose(out) == 0)
		send(connection, answer, MIN_OF(length + 1, RUN_MESSAGE_LIMIT),
		     MSG_NOSIGNAL | MSG_DONTWAIT);
	free(answer);
	json_decref(finding);
}

static void take_wait(struct inbox *inbox, char *message)
{
	json_t *finding = finding_parse(message);

	if (finding)
		waits_add(&inbox->waits, finding, &inbox->findings);
	json_decref(finding);
}

static void take_message(struct inbox *inbox, int connection)
{
	/* The sender may have been stopped between connecting and sending. */
	const struct timeval limit = { .tv_sec = 1 };
	static char message[RUN_MESSAGE_LIMIT];
	ssize_t length;

	setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
	length = recv(connection, message, sizeof(message) - 1, 0);
	if (length <= 0)
		return;
	message[length] = '\0';
	switch (message[0]) {
	case RUN_MESSAGE_LISTENS:
		inbox->server_listens = true;
		break;
	case RUN_MESSAGE_LISTENS_ANYWHERE:
		inbox->server_listens_anywhere = true;
		break;
	case RUN_MESSAGE_LACKS:
		take_lack(inbox, word_from(message + 1));
		break;
	case RUN_MESSAGE_FINDING:
		take_finding(inbox, message + 1, connection);
		break;
	case RUN_MESSAGE_WAITS:
		take_wait(inbox, message + 1);
		break;
	default:
		break;
	}
}

void inbox_read(struct inbox *inbox)
{
	int connection;

	while ((connection = accept4(inbox->socket, NULL, NULL, SOCK_CLOEXEC)) >= 0) {
		take_message(inbox, connection);
		close(connection);
	}
}

void inbox_close(struct inbox *inbox)
{
	inbox_read(inbox);
	close(inbox->socket);
}
