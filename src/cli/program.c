#include "cli/program.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "cli/commands.h"
#include "text/word.h"
#include "util/files.h"

enum {
	SCRIPT_DEPTH_MAX = 5, /* as in Linux */
};

/* The start of an executable, which holds its "#!" line or its ELF headers. */
union head {
	ElfW(Ehdr) elf;
	char bytes[4096];
};

static bool is_executable(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool look_up(const char *name, char path[PATH_MAX])
{
	const char *search = getenv("PATH");

	if (strchr(name, '/'))
		return files_path(path, "%s", name) == 0 && is_executable(path);
	for (struct word rest = word_from(search ? search : "/bin:/usr/bin"); rest.start;) {
		struct word place = word_take(&rest, ':');

		if (!place.length)
			place = word_from(".");
		if (files_path(path, "%.*s/%s", place.length, place.start, name) == 0 &&
		    is_executable(path))
			return true;
	}
	return false;
}

/* All zero if the file cannot be read. */
static void read_head(const char *path, union head *head)
{
	memset(head, 0, sizeof(*head));
	files_read(AT_FDCWD, path, head->bytes, sizeof(*head) - 1);
}

static bool find_interpreter(const union head *head, char path[PATH_MAX])
{
	const char *start = head->bytes + 2 + strspn(head->bytes + 2, " \t");
	int length = (int)strcspn(start, " \t\n");

	return strncmp(head->bytes, "#!", 2) == 0 && length &&
	       files_path(path, "%.*s", length, start) == 0;
}

static bool is_foreign(const union head *head)
{
	union head own;

	read_head("/proc/self/exe", &own);
	return own.elf.e_machine && (head->elf.e_machine != own.elf.e_machine ||
				     head->elf.e_ident[EI_CLASS] != own.elf.e_ident[EI_CLASS]);
}

static bool is_static(const char *path, const union head *head)
{
	const char *name = basename(path);

	/* The dynamic loader has no PT_INTERP, like a static program, but it honours LD_PRELOAD. */
	if (strncmp(name, "ld-linux", strlen("ld-linux")) == 0 || strcmp(name, "ld.so") == 0)
		return false;
	if (!head->elf.e_phnum || head->elf.e_phoff > sizeof(*head))
		return false;
	for (size_t i = 0; i < head->elf.e_phnum; i++) {
		size_t offset = head->elf.e_phoff + i * sizeof(ElfW(Phdr));
		ElfW(Phdr) segment;

		if (offset + sizeof(segment) > sizeof(*head))
			return false;
		memcpy(&segment, head->bytes + offset, sizeof(segment));
		if (segment.p_type == PT_INTERP)
			return false;
	}
	return true;
}

struct preload_problem {
	const char *reason;
	const char *advice;
};

static struct preload_problem find_preload_problem(const char *path, const union head *head)
{
	static const char use_a_copy[] = "run a plain copy of it, made with cp";
	struct stat status = { 0 };

	stat(path, &status);
	if (status.st_mode & S_ISUID)
		return (struct preload_problem){ "is setuid", use_a_copy };
	if ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP))
		return (struct preload_problem){ "is setgid", use_a_copy };
	if (getxattr(path, "security.capability", NULL, 0) > 0)
		return (struct preload_problem){ "has file capabilities", use_a_copy };
	if (memcmp(head->bytes, ELFMAG, SELFMAG) != 0)
		return (struct preload_problem){ 0 };
	if (is_foreign(head))
		return (struct preload_problem){ "is built for another architecture",
						 "build it for this machine" };
	if (is_static(path, head))
		return (struct preload_problem){
			"is statically linked",
			"link it dynamically (if it only starts other programs, put "
			"`env` in front of it)"
		};
	return (struct preload_problem){ 0 };
}

static void name_failing_file(struct user_error *user_error, const char *name, const char *path,
			      bool is_interpreter)
{
	if (is_interpreter)
		refuse_input(user_error, "'%s', the interpreter of '%s',", path, name);
	else
		refuse_input(user_error, "'%s'", path);
}

int program_check(const char *name, struct user_error *user_error)
{
	struct preload_problem problem;
	char path[PATH_MAX];
	union head head;
	unsigned depth = 0;

	if (!look_up(name, path))
		return 0;
	for (read_head(path, &head); find_interpreter(&head, path); read_head(path, &head)) {
		if (access(path, F_OK) && errno == ENOENT) {
			name_failing_file(user_error, name, path, true);
			user_error_append(user_error, " does not exist");
			return EXIT_NOT_FOUND;
		}
		if (++depth > SCRIPT_DEPTH_MAX || !is_executable(path))
			return 0;
	}
	problem = find_preload_problem(path, &head);
	if (!problem.reason)
		return 0;
	name_failing_file(user_error, name, path, depth);
	user_error_append(
		user_error,
		" %s, so verbsim cannot be preloaded into it and it would see no adapter; %s",
		problem.reason, problem.advice);
	return EXIT_OWN_FAILURE;
}

bool program_exists(const char *name)
{
	char path[PATH_MAX];

	return look_up(name, path);
}
