/*
 * Calls that walk a directory tree inside libc, bypassing the wrappers. For verbsim's entries, libc
 * is made to walk the run's own tree, and the program is shown the paths under /sys and /dev.
 */
#include <fts.h>
#include <ftw.h>
#include <string.h>

#include "preload/wrapper.h"

typedef int nftw_visitor(const char *, const struct stat *, int, struct FTW *);

struct walk {
	nftw_visitor *visit; /* ftw()'s takes only the first three arguments */
	int descriptors;
	int flags;
	bool is_ftw;

	/* These describe the subtree that is being walked. */
	const char *shown_root;
	size_t real_root_length;
	int root_level;
};

/* A visitor may start a walk of its own, so each call saves and restores this. */
static _Thread_local const struct walk *current;

static int call_libc(const struct walk *walk, const char *path, nftw_visitor *visit)
{
	if (walk->is_ftw)
		return NEXT(ftw)(path, (void *)visit, walk->descriptors);
	return NEXT(nftw)(path, visit, walk->descriptors, walk->flags);
}

static int visit_ours(const char *path, const struct stat *status, int type, struct FTW *place)
{
	const struct walk *walk = current;
	const char *rest = path + MIN_OF(walk->real_root_length, strlen(path));
	char *shown = alloca(strlen(walk->shown_root) + strlen(rest) + 1);
	const char *last_slash;
	struct stat amended = *status;

	stpcpy(stpcpy(shown, walk->shown_root), rest);
	last_slash = strrchr(shown, '/');
	if (type == FTW_F)
		stat(path, &amended); /* it may stand for a device node */
	return walk->visit(
		shown, &amended, type,
		&(struct FTW){ .base = last_slash ? (int)(last_slash + 1 - shown) : 0,
			       .level = walk->is_ftw ? 0 : walk->root_level + place->level });
}

/* libc drops trailing slashes from the root in the paths that it reports. */
static size_t length_without_end_slashes(const char *path)
{
	size_t length = strlen(path);

	while (length && path[length - 1] == '/')
		length--;
	return length;
}

static int walk_ours(struct walk walk, const char *shown_root, const char *real_root)
{
	const struct walk *outer = current;
	int result;

	walk.shown_root = strndupa(shown_root, length_without_end_slashes(shown_root));
	walk.real_root_length = length_without_end_slashes(real_root);
	current = &walk;
	result = call_libc(&walk, real_root, visit_ours);
	current = outer;
	return result;
}

static int walk_entry(const struct walk *walk, const char *directory,
		      const struct mount_parent *parent, const char *name)
{
	size_t length = length_without_end_slashes(directory);
	char *shown = alloca(length + strlen(name) + 2);
	char *absolute = alloca(strlen(parent->path) + strlen(name) + 2);

	stpcpy(stpcpy(mempcpy(shown, directory, length), "/"), name);
	stpcpy(stpcpy(stpcpy(absolute, parent->path), "/"), name);
	return walk_ours(*walk, shown, REDIRECTED(absolute));
}

/* Walks verbsim's entries in a mount parent. `directory` is the parent's path in this walk. */
static int walk_entries(const struct walk *walk, const char *directory,
			const struct mount_parent *parent)
{
	DIR *stream = NEXT(opendir)(IN_TREE(parent->path));
	const struct dirent *entry;
	int result = 0;

	while (stream && !result && (entry = NEXT(readdir)(stream)))
		if (mount_parent_has(parent, entry->d_name))
			result = walk_entry(walk, directory, parent, entry->d_name);
	if (stream)
		NEXT(closedir)(stream);
	return result;
}

/* Visits a real file. If the walk enters a mount parent, adds verbsim's entries to it. */
static int visit_real_file(const char *path, const struct stat *status, int type, struct FTW *place)
{
	const struct walk *outer = current;
	struct walk walk = *outer;
	const struct mount_parent *parent =
		type == FTW_D || type == FTW_DP ? mount_parent_of(status) : NULL;
	int result = 0;

	walk.root_level = walk.is_ftw ? 0 : place->level + 1;
	if (parent && type == FTW_DP)
		result = walk_entries(&walk, path, parent);
	if (!result)
		result = walk.visit(path, status, type, place);
	if (!result && parent && type == FTW_D)
		result = walk_entries(&walk, path, parent);
	/* The visitor may have left a walk of its own by longjmp(). */
	current = outer;
	return result;
}

static int walk_tree(struct walk walk, const char *root)
{
	const char *real_root = REDIRECTED(root);
	const struct walk *outer = current;
	int result;

	if (real_root != root)
		return walk_ours(walk, root, real_root);
	current = &walk;
	result = call_libc(&walk, root, visit_real_file);
	current = outer;
	return result;
}

int nftw(const char *root, nftw_visitor *visit, int descriptors, int flags)
{
	return walk_tree(
		(struct walk){ .visit = visit, .descriptors = descriptors, .flags = flags }, root);
}
ALIAS(nftw64, nftw);

int ftw(const char *root, int (*visit)(const char *, const struct stat *, int), int descriptors)
{
	return walk_tree(
		(struct walk){ .visit = (void *)visit, .descriptors = descriptors, .is_ftw = true },
		root);
}
ALIAS(ftw64, ftw);

/*
 * FTSENTs point to each other's paths, which cannot be rewritten. So the program sees the real
 * paths in the run's tree.
 */
FTS *fts_open(char *const *roots, int flags, int (*compare)(const FTSENT **, const FTSENT **))
{
	size_t count = 0;
	char **real_roots;
	FTS *stream;

	while (roots[count])
		count++;
	real_roots = calloc(count + 1, sizeof(*real_roots));
	if (!real_roots)
		return NULL;
	for (size_t i = 0; i < count; i++)
		real_roots[i] = (char *)REDIRECTED(roots[i]);
	stream = NEXT(fts_open)(real_roots, flags, compare);
	free(real_roots);
	return stream;
}
ALIAS(fts64_open, fts_open);
