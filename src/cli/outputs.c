#include "cli/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/json.h"
#include "cli/pcap/recorder.h"
#include "cli/report/report.h"
#include "cli/stats_file.h"
#include "cli/trace/timeline.h"
#include "observe/trace.h"
#include "util/log.h"

static int open_file(const char *option, const char *path, int *fd, struct user_error *user_error)
{
	/* Appending keeps what the program wrote, if this is /dev/stdout. */
	*fd = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0666) : -1;
	if (path && *fd < 0)
		return refuse_input(user_error, "cannot write the %s file '%s': %s", option, path,
				    strerror(errno));
	return 0;
}

static int start_trace(const struct fabric_config *fabric, struct user_error *user_error)
{
	int err = trace_start(fabric);

	if (err)
		return refuse_input(user_error, "--trace needs %zu MiB in '%s': %s%s",
				    sizeof(struct trace_file) >> 20, fabric->directory,
				    strerror(-err), log_advice(-err));
	return 0;
}

int outputs_open(const struct run_options *options, struct outputs *outputs,
		 struct user_error *user_error)
{
	int err = open_file("--stats", options->stats_path, &outputs->stats, user_error);

	for (unsigned i = 0; !err && i < options->report_count; i++)
		err = open_file("--report", options->report_paths[i], &outputs->reports[i],
				user_error);
	if (!err)
		err = open_file("--trace", options->trace_path, &outputs->trace, user_error);
	if (!err && options->trace_path)
		err = start_trace(&options->config.fabric, user_error);
	outputs->recorder = -1;
	if (err || !options->pcap_path)
		return err;
	outputs->recorder = recorder_start(options->pcap_path, &options->config, user_error);
	return outputs->recorder < 0 ? outputs->recorder : 0;
}

static bool is_written(const char *option, const char *path, int err, const json_t *report)
{
	if (err)
		log_warn("cannot write the %s file '%s': %s; the program's own status was %lld",
			 option, path, strerror(-err), integer_at(report, "exit_status"));
	return !err;
}

bool outputs_finish(const struct run_options *options, const struct outputs *outputs,
		    const json_t *report)
{
	bool are_complete = true;

	if (outputs->stats >= 0) {
		are_complete &=
			is_written("--stats", options->stats_path,
				   stats_file_write(outputs->stats, &options->config), report);
		close(outputs->stats);
	}
	if (outputs->trace >= 0)
		are_complete &=
			is_written("--trace", options->trace_path,
				   timeline_write(&options->config, outputs->trace), report);
	for (unsigned i = 0; i < options->report_count; i++)
		are_complete &= is_written(
			"--report", options->report_paths[i],
			report_write(report, options->report_paths[i], outputs->reports[i]),
			report);
	if (outputs->recorder >= 0)
		recorder_finish(outputs->recorder);
	return are_complete;
}
