/*
 * A run's settings are one environment variable, so a nested run replaces them all at once:
 *
 *   name=RUN_NAME+fabric=DIRECTORY+link=LINK+seed=N+device=SPEC+device=SPEC...
 *
 * The specs are the command line's. The directory's unusual bytes are written as %XX, so that no
 * launcher or shell on the way finds anything to split or unquote. Faults can be added later, so
 * they travel in a file: see fault/journal.h.
 */
#include "config/run_config.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "config/device_spec.h"
#include "config/hosts.h"
#include "text/values.h"
#include "util/bits.h"
#include "util/files.h"
#include "util/log.h"

#define PLAIN_BYTES "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789/._-"

static const char *const link_names[] = {
	[FABRIC_LINK_LOCAL] = "local", [FABRIC_LINK_UDP] = "udp", NULL
};

static const struct {
	const char *name;
	size_t offset; /* of a bool */
} switches[] = {
	{ "check", offsetof(struct run_config, is_checked) },
	{ "trace", offsetof(struct run_config, fabric.is_traced) },
	{ "calls", offsetof(struct run_config, has_call_faults) },
	{ "pair", offsetof(struct run_config, is_pair) },
};

int run_config_set_link(struct run_config *config, struct word name, struct user_error *user_error)
{
	int choice = word_choose(name, NAMES_OF(link_names), "--link value", user_error);

	if (choice < 0)
		return choice;
	config->fabric.link = choice;
	return 0;
}

int run_config_place_sysfs(struct run_config *config)
{
	return files_path(config->sysfs_root, "%s/" FABRIC_STATE "/runs/%s/sys%.0u",
			  config->fabric.directory, config->fabric.run_name,
			  hosts_own_number(config));
}

char *run_config_encode(const struct run_config *config)
{
	char *text = NULL;
	size_t length;
	FILE *out = open_memstream(&text, &length);

	if (!out)
		return NULL;
	fprintf(out, "name=%s+fabric=", config->fabric.run_name);
	for (const char *next = config->fabric.directory; *next; next++)
		fprintf(out, strchr(PLAIN_BYTES, *next) ? "%c" : "%%%02x", (unsigned char)*next);
	fprintf(out, "+link=%s", link_names[config->fabric.link]);
	if (config->fabric.capture_id)
		fprintf(out, "+capture=%" PRIu64, config->fabric.capture_id);
	fprintf(out, "+seed=%" PRIu64, config->fabric.seed);
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++)
		if (*((const bool *)config + switches[i].offset))
			fprintf(out, "+%s=on", switches[i].name);
	if (config->fabric.host_count)
		fprintf(out, "+hosts=%u", config->fabric.host_count);
	for (unsigned i = 0; i < config->device_count; i++) {
		const struct nic_config device = device_on_host(&config->devices[i], 0);

		fputs("+device=", out);
		device_spec_write(&device, out);
		if (device.netdev[0])
			fprintf(out, "+netdev=%s", device.netdev);
	}
	if (fclose(out)) {
		free(text);
		return NULL;
	}
	return text;
}

static int unescape(struct word text, char *out, size_t size, struct user_error *user_error)
{
	size_t used = 0;

	for (int i = 0; i < text.length; i++) {
		char byte = text.start[i];

		if (byte == '%' && i + 2 < text.length) {
			const char digits[] = { text.start[i + 1], text.start[i + 2], '\0' };

			byte = (char)strtoul(digits, NULL, 16);
			i += 2;
		}
		if (!byte || used + 1 == size)
			return refuse_input(user_error, "'%.*s' is malformed or too long",
					    WORD_ARGS(text));
		out[used++] = byte;
	}
	out[used] = '\0';
	return 0;
}

static int decode_field(struct word text, struct run_config *config, struct user_error *user_error)
{
	struct fabric_config *fabric = &config->fabric;
	struct word name = word_take(&text, '=');

	if (!text.start)
		return refuse_input(user_error, "'%.*s' has no value", WORD_ARGS(name));
	if (word_is(name, "name"))
		return unescape(text, fabric->run_name, sizeof(fabric->run_name), user_error);
	if (word_is(name, "fabric"))
		return unescape(text, fabric->directory, sizeof(fabric->directory), user_error);
	if (word_is(name, "link"))
		return run_config_set_link(config, text, user_error);
	if (word_is(name, "capture"))
		return parse_number(text, "capture", &fabric->capture_id, user_error);
	if (word_is(name, "seed"))
		return parse_number(text, "seed", &fabric->seed, user_error);
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++)
		if (word_is(name, switches[i].name)) {
			*((bool *)config + switches[i].offset) = word_is(text, "on");
			return 0;
		}
	if (word_is(name, "hosts"))
		return hosts_parse_count(text, &fabric->host_count, user_error);
	if (word_is(name, "netdev") && config->device_count)
		return unescape(text, config->devices[config->device_count - 1].netdev,
				NIC_NAME_SIZE, user_error);
	if (word_is(name, "device"))
		return device_spec_add(config, text, &in6addr_loopback, user_error);
	return refuse_input(user_error, "unknown field '%.*s'", WORD_ARGS(name));
}

bool run_config_is_under_valgrind(void)
{
	const char *preloaded = getenv("LD_PRELOAD");

	return preloaded && strstr(preloaded, "/vgpreload_");
}

bool run_config_allows_single_copy(void)
{
	const char *choice = getenv("VERBSIM_SINGLE_COPY");

	return !choice || strcmp(choice, "0") != 0;
}

int run_config_decode(const char *text, struct run_config *config, struct user_error *user_error)
{
	memset(config, 0, sizeof(*config));
	config->fabric.single_copy = run_config_allows_single_copy();
	for (struct word rest = word_from(text); rest.start;) {
		int err = decode_field(word_take(&rest, '+'), config, user_error);

		if (err)
			return err;
	}
	if (config->fabric.directory[0] != '/' || !config->fabric.run_name[0] ||
	    !config->device_count || run_config_place_sysfs(config))
		return refuse_input(user_error, "it lacks a name, an absolute fabric or a device");
	/*
	 * --check and valgrind must see each byte arrive, so peers may not store into this process.
	 */
	config->fabric.takes_writes =
		!run_config_has_checker(config) && !run_config_is_under_valgrind();
	return 0;
}

/* Written once, by inherit(). */
static struct {
	struct run_config config;
	bool is_valid;
	struct user_error user_error;
	atomic_bool must_warn;
} inherited;

static void inherit(void)
{
	const char *text = getenv(RUN_CONFIG_VARIABLE);
	int saved_errno = errno;

	if (!text)
		return;
	inherited.is_valid = run_config_decode(text, &inherited.config, &inherited.user_error) == 0;
	if (inherited.is_valid)
		hosts_follow_environment(&inherited.config);
	inherited.must_warn = !inherited.is_valid;
	errno = saved_errno;
}

const struct run_config *run_config_get(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	/*
	 * A sanitizer or an allocator can reach a wrapper before libc has set up the environment.
	 */
	if (unlikely(!environ) && !inherited.is_valid)
		return NULL;
	pthread_once(&once, inherit);
	if (inherited.is_valid)
		return &inherited.config;
	/*
	 * Warn here rather than inside pthread_once(), since printing may call this function again.
	 */
	if (atomic_exchange(&inherited.must_warn, false))
		log_warn("ignoring " RUN_CONFIG_VARIABLE
			 ", which only `verbsim run` should set: %s",
			 inherited.user_error.text);
	return NULL;
}
