/* `verbsim demo`: the demonstration program under `run`, once for each model. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/installation.h"
#include "cli/model_choice.h"
#include "rundir/location.h"
#include "util/files.h"

static int make_private_fabric(char fabric[PATH_MAX], struct user_error *user_error)
{
	char base[PATH_MAX];
	int err = location_of_user(base, user_error);

	if (!err && (files_path(fabric, "%s/.demo-XXXXXX", base) || !mkdtemp(fabric)))
		return refuse_input(user_error, "cannot make a fabric in '%s': %s", base,
				    strerror(errno));
	return err;
}

static int demonstrate(const struct nic_model *model)
{
	char *name = (char *)model->name;
	struct user_error user_error;
	char directory[PATH_MAX];
	char program[PATH_MAX];
	char fabric[PATH_MAX];
	char *const arguments[] = { "run", "--device", name, "--fabric", fabric,
				    "--",  program,    name, NULL };
	int status;

	if (installation_directory(directory, &user_error) ||
	    installation_file(directory, "verbsim-demo", program, &user_error) ||
	    make_private_fabric(fabric, &user_error))
		return fail_with(&user_error);
	fflush(stdout);
	status = command_run(&arguments[1]);
	files_remove(AT_FDCWD, fabric);
	return status;
}

int command_demo(char *const *arguments)
{
	return for_chosen_models(
		arguments,
		"Usage: verbsim demo [MODEL]\n"
		"\n"
		"Moves bytes between two processes over each model, on a fabric of their own,\n"
		"verifies them, and prints latency and bandwidth.\n",
		demonstrate);
}
