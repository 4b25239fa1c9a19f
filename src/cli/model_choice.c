#include "cli/model_choice.h"

#include "cli/commands.h"
#include "cli/options.h"
#include "config/device_spec.h"

int for_chosen_models(char *const *arguments, const char *help,
		      int (*action)(const struct nic_model *model))
{
	static const struct option_row rows[] = { OPTION_HELP, { 0 } };
	const struct nic_model *model;
	struct user_error user_error;
	int status = options_parse(&arguments, rows, NULL, &user_error);

	if (status == OPTIONS_WANT_HELP ||
	    (!status && arguments[0] && asks_for_help(arguments[1]))) {
		fputs(help, stdout);
		return 0;
	}
	if (status)
		return fail_with(&user_error);
	if (!arguments[0]) {
		for (size_t i = 0; !status && nic_models[i]; i++) {
			fputs(i ? "\n" : "", stdout);
			status = action(nic_models[i]);
		}
		return status;
	}
	if (arguments[1]) {
		log_warn("unexpected argument '%s'; name one model, or none for all", arguments[1]);
		return EXIT_OWN_FAILURE;
	}
	model = device_spec_model(word_from(arguments[0]), &user_error);
	return model ? action(model) : fail_with(&user_error);
}
