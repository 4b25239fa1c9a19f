#include "cli/report/frames.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "cli/json.h"
#include "cli/quoting.h"

#define DOWNLOAD_VARIABLE "DEBUGINFOD_URLS"

struct module {
	struct module *next;
	Dwfl_Module *loaded; /* NULL if the file cannot be read */
	struct stat status;
	char path[];
};

struct frame {
	const char *module;
	uint64_t offset;
	const char *function; /* each may be NULL or 0 */
	const char *path;
	int line;
};

/* libdw would fetch missing debugging information from the network, while the program waits. */
static void load_without_downloads(Dwfl_Module *module)
{
	const char *setting = getenv(DOWNLOAD_VARIABLE);
	char *servers = setting ? strdup(setting) : NULL;
	Dwarf_Addr bias;

	unsetenv(DOWNLOAD_VARIABLE);
	dwfl_module_getdwarf(module, &bias);
	dwfl_module_getsymtab(module);
	if (servers)
		setenv(DOWNLOAD_VARIABLE, servers, 1);
	free(servers);
}

/* A run may build a program again under the same name. */
static bool is_current(const struct module *module, const char *path, const struct stat *status)
{
	return strcmp(module->path, path) == 0 && module->status.st_ino == status->st_ino &&
	       module->status.st_ctim.tv_sec == status->st_ctim.tv_sec &&
	       module->status.st_ctim.tv_nsec == status->st_ctim.tv_nsec;
}

static Dwfl_Module *load(const char *path)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo,
						  .section_address = dwfl_offline_section_address };
	static struct module *modules;
	struct module *module = modules;
	struct stat status;
	Dwfl *session;

	if (stat(path, &status) || !S_ISREG(status.st_mode))
		return NULL;
	while (module && !is_current(module, path, &status))
		module = module->next;
	if (module)
		return module->loaded;
	module = calloc(1, sizeof(*module) + strlen(path) + 1);
	session = module ? dwfl_begin(&callbacks) : NULL;
	if (!session) {
		free(module);
		return NULL;
	}
	module->status = status;
	memcpy(module->path, path, strlen(path));
	module->loaded = dwfl_report_elf(session, path, path, -1, 0, true);
	dwfl_report_end(session, NULL, NULL);
	if (module->loaded)
		load_without_downloads(module->loaded);
	module->next = modules;
	modules = module;
	return module->loaded;
}

static bool matches_any(const char *text, const char *const *patterns)
{
	for (; text && *patterns; patterns++)
		if (fnmatch(*patterns, text, 0) == 0)
			return true;
	return false;
}

static void append(json_t *stack, const struct frame *frame)
{
	static const char *const headers[] = { "*/infiniband/verbs.h", "*/rdma/rdma_verbs.h",
					       NULL };
	json_t *object;

	if (matches_any(frame->path, headers) ||
	    (frame->function && strcmp(frame->function, "_start") == 0))
		return;
	object = json_pack("{so sI}", "module", quoting_json(frame->module), "offset",
			   (json_int_t)frame->offset);
	json_object_set_new(object, "function",
			    frame->function ? quoting_json(frame->function) : json_null());
	json_object_set_new(object, "file",
			    frame->path ? quoting_json(basename(frame->path)) : json_null());
	json_object_set_new(object, "path", frame->path ? quoting_json(frame->path) : json_null());
	json_object_set_new(object, "line", frame->path ? json_integer(frame->line) : json_null());
	json_array_append_new(stack, object);
}

/* Clang writes no index of addresses, so the compilation units are searched. */
static Dwarf_Die *find_unit(Dwfl_Module *module, Dwarf_Addr *address)
{
	Dwarf_Die *unit = NULL;
	Dwarf_Addr bias = 0;

	while ((unit = dwfl_module_nextcu(module, unit, &bias)) &&
	       dwarf_haspc(unit, *address - bias) <= 0)
		continue;
	*address -= bias;
	return unit;
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
	return number;
}

/* Appends the inlined functions, and leaves `frame` at the call in the function that holds them. */
static void append_inlined(json_t *stack, Dwarf_Die *unit, Dwarf_Addr address, struct frame *frame)
{
	Dwarf_Die *innermost = NULL;
	Dwarf_Die *scopes = NULL;
	Dwarf_Files *files = NULL;
	int count = dwarf_getscopes(unit, address, &innermost) > 0
			    ? dwarf_getscopes_die(innermost, &scopes)
			    : 0;

	dwarf_getsrcfiles(unit, &files, NULL);
	for (int i = 0; i < count; i++) {
		int tag = dwarf_tag(&scopes[i]);

		if (tag != DW_TAG_subprogram && tag != DW_TAG_inlined_subroutine)
			continue;
		if (dwarf_diename(&scopes[i]))
			frame->function = dwarf_diename(&scopes[i]);
		if (tag == DW_TAG_subprogram)
			break;
		append(stack, frame);
		frame->path =
			dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL);
		frame->line = (int)number_of(&scopes[i], DW_AT_call_line);
	}
	free(innermost);
	free(scopes);
}

void frames_append(json_t *stack, const char *module, uint64_t offset)
{
	static const char *const runtime[] = { "libc.so*", "libc-*.so", "libpthread*", "ld-linux*",
					       "libasan*", "libtsan*",  NULL };
	struct frame frame = { .module = module, .offset = offset };
	Dwarf_Addr address = offset;
	Dwfl_Module *loaded;
	Dwarf_Line *line;
	Dwarf_Die *unit;

	if (matches_any(basename(module), runtime))
		return;
	loaded = load(module);
	unit = loaded ? find_unit(loaded, &address) : NULL;
	frame.function = loaded ? dwfl_module_addrname(loaded, offset) : NULL;
	line = unit ? dwarf_getsrc_die(unit, address) : NULL;
	if (line) {
		frame.path = dwarf_linesrc(line, NULL, NULL);
		dwarf_lineno(line, &frame.line);
		append_inlined(stack, unit, address, &frame);
	}
	append(stack, &frame);
}

void frame_print(const json_t *frame, FILE *out)
{
	bool has_line = text_at(frame, "path")[0];

	quoting_write_plain(text_at(frame, "function"), out);
	fputs(text_at(frame, "function")[0] ? " (" : "(", out);
	quoting_write_plain(text_at(frame, has_line ? "file" : "module"), out);
	fprintf(out, has_line ? ":%lld)" : "+%#llx)",
		integer_at(frame, has_line ? "line" : "offset"));
}
