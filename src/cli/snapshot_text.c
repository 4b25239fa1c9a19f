/* The text form of `verbsim stats`. It is made from the JSON form, so the two cannot disagree. */
#include "cli/json.h"
#include "cli/snapshot.h"

#define TRAFFIC_ROW "  %-26.26s %4s %8s %6s %8s %6s %6s %7s\n"
#define QP_ROW "  %8s %8s %-4s %-5s %10s %12s %s\n"

enum {
	CELL_SIZE = 80,
	QP_ROWS_PER_PROCESS = 12,
	/* Far longer than a running process leaves between samples. */
	STALLED_MS = 2000,
};

struct cell {
	char text[CELL_SIZE];
};

__attribute__((format(printf, 1, 2))) static struct cell cell(const char *format, ...)
{
	struct cell made;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(made.text, sizeof(made.text), format, arguments);
	va_end(arguments);
	return made;
}

/* Formats a number with an SI prefix, such as 950, 12.3k or 1.2G. */
static struct cell figure(const json_t *owner, const char *set, const char *key)
{
	double value = json_number_value(json_object_get(json_object_get(owner, set), key));
	const char *prefix = " kMGTPE";

	for (; value >= 999.95 && prefix[1]; prefix++)
		value /= 1000;
	return *prefix == ' ' ? cell("%.0f", value) : cell("%.1f%c", value, *prefix);
}

static void print_traffic(const char *title, size_t qp_count, const json_t *owner, FILE *out)
{
	fprintf(out, TRAFFIC_ROW, title, cell("%zu", qp_count).text,
		figure(owner, "rates", "tx_pkts").text, figure(owner, "rates", "tx_bytes").text,
		figure(owner, "rates", "rx_pkts").text, figure(owner, "rates", "rx_bytes").text,
		figure(owner, "counters", "retrans_pkts").text,
		figure(owner, "counters", "rx_drops").text);
}

static size_t count_qps(const json_t *adapter)
{
	const json_t *process;
	size_t count = 0;
	size_t i;

	json_array_foreach(json_object_get(adapter, "processes"), i, process)
		count += json_array_size(json_object_get(process, "qps"));
	return count;
}

static void print_heading(const char *title, FILE *out)
{
	fprintf(out, TRAFFIC_ROW, title, "QPS", "TX PKT/S", "TX B/S", "RX PKT/S", "RX B/S",
		"RESENT", "DROPPED");
}

static void print_processes(const json_t *adapter, FILE *out)
{
	const json_t *process;
	size_t i;

	print_heading("     PID COMMAND", out);
	json_array_foreach(json_object_get(adapter, "processes"), i, process) {
		size_t qp_count = json_array_size(json_object_get(process, "qps"));

		print_traffic(
			cell("%8lld %s", integer_at(process, "pid"), text_at(process, "command"))
				.text,
			qp_count, process, out);
	}
	print_traffic("   total (exited ones too)", count_qps(adapter), adapter, out);
}

/* Prints the nonzero counters whose names start with `prefix`, or nothing if there are none. */
static void print_reasons(const json_t *adapter, const char *title, const char *prefix, FILE *out)
{
	bool has_begun = false;
	const json_t *count;
	const char *name;

	json_object_foreach(json_object_get(adapter, "counters"), name, count) {
		if (strncmp(name, prefix, strlen(prefix)) != 0 || !json_integer_value(count))
			continue;
		fprintf(out, "%s%s %lld", has_begun ? ", " : title, name + strlen(prefix),
			json_integer_value(count));
		has_begun = true;
	}
	if (has_begun)
		fputc('\n', out);
}

static void print_qp(const json_t *process, const json_t *qp, FILE *out)
{
	const json_t *peer = json_object_get(qp, "peer");

	fprintf(out, QP_ROW, cell("%lld", integer_at(process, "pid")).text,
		cell("0x%06llx", integer_at(qp, "qpn")).text, text_at(qp, "type"),
		text_at(qp, "state"),
		cell("%lld/%lld", integer_at(qp, "sends"), integer_at(qp, "send_limit")).text,
		cell("%s%lld/%lld", json_is_true(json_object_get(qp, "srq")) ? "SRQ " : "",
		     integer_at(qp, "receives"), integer_at(qp, "receive_limit"))
			.text,
		json_is_null(peer)
			? "-"
			: cell("0x%06llx at %s", integer_at(peer, "qpn"), text_at(peer, "address"))
				  .text);
}

enum activity {
	IS_FAILED,
	IS_BUSY,
	IS_QUIET,
	ACTIVITY_COUNT
};

static enum activity activity_of(const json_t *qp)
{
	const char *state = text_at(qp, "state");

	if (strcmp(state, "ERR") == 0 || strcmp(state, "SQE") == 0)
		return IS_FAILED;
	return integer_at(qp, "sends") ? IS_BUSY : IS_QUIET;
}

static void print_qps(const json_t *process, FILE *out)
{
	const json_t *qps = json_object_get(process, "qps");
	json_int_t age_ms = integer_at(process, "sample_age_ms");
	size_t left_out[ACTIVITY_COUNT] = { 0 };
	size_t rows = 0;
	const json_t *qp;
	size_t i;

	for (unsigned activity = 0; activity < ACTIVITY_COUNT; activity++)
		json_array_foreach(qps, i, qp) {
			if (activity_of(qp) != activity)
				continue;
			if (rows++ < QP_ROWS_PER_PROCESS)
				print_qp(process, qp, out);
			else
				left_out[activity]++;
		}
	if (rows > QP_ROWS_PER_PROCESS)
		fprintf(out, "%11sand %zu more, %zu in error and %zu sending; --json lists them\n",
			"", rows - QP_ROWS_PER_PROCESS, left_out[IS_FAILED], left_out[IS_BUSY]);
	if (age_ms >= STALLED_MS)
		fprintf(out, "%11sas of %lld s ago: the process seems to be stopped\n", "",
			age_ms / 1000);
}

static void print_adapter(const json_t *host, const json_t *adapter, FILE *out)
{
	bool has_title = false;
	const json_t *process;
	size_t i;

	fprintf(out, "%s on %s", text_at(adapter, "name"), text_at(host, "name"));
	if (strcmp(text_at(host, "name"), text_at(host, "address")) != 0)
		fprintf(out, " (%s)", text_at(host, "address"));
	fputc('\n', out);
	print_processes(adapter, out);
	print_reasons(adapter, "  Drops: ", "drop_", out);
	print_reasons(adapter, "  Faults: ", "fault_", out);
	json_array_foreach(json_object_get(adapter, "processes"), i, process) {
		if (!has_title && json_array_size(json_object_get(process, "qps"))) {
			fprintf(out, "\n" QP_ROW, "PID", "QPN", "TYPE", "STATE", "SENDS",
				"RECEIVES", "PEER");
			has_title = true;
		}
		print_qps(process, out);
	}
}

void snapshot_print(const json_t *document, FILE *out)
{
	const json_t *adapter;
	const json_t *host;
	size_t i;
	size_t j;

	json_array_foreach(json_object_get(document, "hosts"), i, host)
		json_array_foreach(json_object_get(host, "adapters"), j, adapter) {
			if (i || j)
				fputc('\n', out);
			print_adapter(host, adapter, out);
		}
}

void snapshot_print_briefly(const json_t *document, FILE *out)
{
	const json_t *adapter;
	const json_t *host;
	size_t i;
	size_t j;

	print_heading("ADAPTER", out);
	json_array_foreach(json_object_get(document, "hosts"), i, host)
		json_array_foreach(json_object_get(host, "adapters"), j, adapter)
			print_traffic(
				cell("%s on %s", text_at(adapter, "name"), text_at(host, "name"))
					.text,
				count_qps(adapter), adapter, out);
}
