/* Every way that libc has of reading a directory finds the adapter. */
#include <dirent.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "conformance/process/roles.h"

static char adapter[32];
static char adapter_path[64];

static void name_adapter(void)
{
	(void)snprintf(adapter, sizeof(adapter), "%s_0", traits()->model);
	(void)snprintf(adapter_path, sizeof(adapter_path), "/sys/class/infiniband/%s", adapter);
}

TEST_CASE(glob_finds_it)
{
	static const char *const patterns[] = { "/sys/class/infiniband/*_0",
						"/sys/class/infini*/*_0", "/sys/*/infiniband/*_0" };
	glob_t found;

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++) {
		assert_int_equal(glob(patterns[i], 0, NULL, &found), 0);
		assert_int_equal(found.gl_pathc, 1);
		assert_string_equal(found.gl_pathv[0], adapter_path);
		globfree(&found);
	}
	assert_int_equal(glob("/dev/infiniband/uverbs*", 0, NULL, &found), 0);
	assert_string_equal(found.gl_pathv[0], "/dev/infiniband/uverbs0");
	globfree(&found);
}

TEST_CASE(libibverbs_finds_it)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	int found = 0;

	assert_non_null(devices);
	for (struct ibv_device **device = devices; *device; device++)
		found += strcmp(ibv_get_device_name(*device), adapter) == 0;
	ibv_free_device_list(devices);
	assert_int_equal(found, 1);
}

static int sightings;
static int level_seen;

static int note_path(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status;
	if (strcmp(path, adapter_path) == 0 && type == FTW_SL &&
	    strcmp(path + place->base, adapter) == 0) {
		sightings++;
		level_seen = place->level;
	}
	return 0;
}

static int stop_at_node(const char *path, const struct stat *status, int type)
{
	return type == FTW_F && S_ISCHR(status->st_mode) &&
	       strcmp(path, "/dev/infiniband/uverbs0") == 0;
}

TEST_CASE(walks_find_it_once)
{
	static const struct {
		const char *root;
		int flags;
		int level;
	} walks[] = {
		{ "/sys/class/infiniband", 0, 1 },
		{ "/sys/class/infiniband/", FTW_DEPTH, 1 },
		{ "/sys/class", 0, 2 },
		{ "/sys/class/", FTW_DEPTH, 2 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(walks); i++) {
		sightings = 0;
		assert_int_equal(nftw(walks[i].root, note_path, 8, FTW_PHYS | walks[i].flags), 0);
		assert_int_equal(sightings, 1);
		assert_int_equal(level_seen, walks[i].level);
	}
	assert_int_equal(ftw("/dev/infiniband", stop_at_node, 8), 1);
}

static int skip_all_below_the_root(const char *path, const struct stat *status, int type,
				   struct FTW *place)
{
	(void)path;
	(void)status;
	(void)type;
	level_seen = MAX_OF(level_seen, place->level);
	return place->level ? FTW_SKIP_SUBTREE : FTW_CONTINUE;
}

TEST_CASE(a_walk_that_skips_its_directory_does_not_find_it)
{
	level_seen = 0;
	assert_int_equal(nftw("/sys", skip_all_below_the_root, 8, FTW_PHYS | FTW_ACTIONRETVAL), 0);
	assert_int_equal(level_seen, 1);
}

TEST_CASE(paths_lead_out_of_it_again)
{
	assert_int_equal(
		child_wait(child_run(
			"cd /sys/class/infiniband && test $(/bin/pwd) = /sys/class/infiniband && "
			"test -d ../net/ && test -d /sys/class/infiniband/../net/ && test -d "
			"../../kernel && "
			"test -e ../infiniband_verbs/uverbs0 && test \"$(ls ../)\" = \"$(ls "
			"/sys/class)\"")),
		0);
}

TEST_CASE(fts_finds_it)
{
	FTS *walk = fts_open((char *[]){ "/sys/class/infiniband", NULL }, FTS_PHYSICAL, NULL);
	int count = 0;

	for (const FTSENT *entry; (entry = fts_read(walk));)
		count += strcmp(entry->fts_name, adapter) == 0;
	assert_int_equal(fts_close(walk), 0);
	assert_int_equal(count, 1);
}

static int is_rdma_class(const struct dirent *entry)
{
	return strcmp(entry->d_name, "infiniband") == 0;
}

TEST_CASE(its_class_is_listed_with_the_machines)
{
	DIR *stream = opendir("/sys/class");
	struct dirent **entries;

	for (int pass = 0; pass < 2; pass++) {
		int ours = 0;
		int machines = 0;

		for (const struct dirent *entry; (entry = readdir(stream));) {
			ours += is_rdma_class(entry);
			machines += strcmp(entry->d_name, "net") == 0;
		}
		assert_int_equal(ours, 1);
		assert_int_equal(machines, 1);
		rewinddir(stream);
	}
	assert_int_equal(scandirat(dirfd(stream), ".", &entries, is_rdma_class, alphasort), 1);
	free(entries[0]);
	free(entries);
	closedir(stream);
}

TEST_CASE(relative_and_odd_paths_reach_it)
{
	int class = open("/sys/class", O_RDONLY | O_DIRECTORY);
	int ours = openat(class, "infiniband", O_RDONLY | O_DIRECTORY);
	char *resolved = canonicalize_file_name(adapter_path);
	struct stat parent;
	struct stat way_back = { 0 };
	char command[256];

	assert_int_equal(faccessat(ours, adapter, R_OK, 0), 0);
	assert_int_equal(fstat(class, &parent) || fstatat(ours, "..", &way_back, 0), 0);
	assert_int_equal(way_back.st_ino, parent.st_ino);
	assert_int_equal(access("/sys//class/../class/./infiniband/", R_OK), 0);
	assert_memory_equal(resolved, "/sys/devices/", strlen("/sys/devices/"));
	assert_int_equal(access(resolved, R_OK), 0);
	free(resolved);
	(void)snprintf(command, sizeof(command),
		       "cd /sys/class && ls infiniband | grep -qx %s && cd .. && grep -q ACTIVE "
		       "class/infiniband/%s/ports/1/state",
		       adapter, adapter);
	assert_int_equal(child_wait(child_run(command)), 0);
	/* A directory of that name anywhere else is an ordinary one. */
	assert_fails(access("infiniband", F_OK), ENOENT);
	close(ours);
	close(class);
}

int main(int argc, char **argv)
{
	name_adapter();
	return run_test_cases(argc > 1 ? argv[1] : NULL, provider_confirm);
}
