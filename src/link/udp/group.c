/* Joins an adapter's SO_REUSEPORT group, or explains to the user why that failed. */
#include "link/udp/group.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "rundir/location.h"
#include "rundir/state.h"
#include "util/clock.h"
#include "util/files.h"
#include "util/private_fd.h"

enum {
	/* A member that is exiting may lose its lock before its socket. */
	BIND_ATTEMPTS = 20
};

static int report_socket_error(struct user_error *user_error, const struct udp_endpoint *endpoint,
			       int err)
{
	char host[VALUE_TEXT_SIZE];

	format_host(&endpoint->host, host);
	if (err == -EADDRINUSE)
		refuse_input(
			user_error,
			"UDP port %u of %s is in use, by another program or by a run on another "
			"--fabric; end that (`ss -uapn` names it), or choose another --addr",
			endpoint->port, host);
	else if (err == -EADDRNOTAVAIL)
		refuse_input(
			user_error,
			"%s is not an address of this machine; for --link udp, give --addr one "
			"that `ip address` lists",
			host);
	else if (IN6_IS_ADDR_LINKLOCAL(&endpoint->host))
		refuse_input(
			user_error,
			"%s is link-local, so it does not say which interface is meant; for --link "
			"udp, give --addr a global or unique local address",
			host);
	else
		refuse_input(user_error, "cannot use UDP port %u of %s: %s", endpoint->port, host,
			     strerror(-err));
	return err;
}

/* Opens the group's file and takes an exclusive flock() on it, so that joins take turns. */
static int open_file(const struct udp_site *site, struct user_error *user_error)
{
	char adapter[FABRIC_ADDRESS_NAME_SIZE];
	int file;

	fabric_address_name(&site->address, adapter);
	file = state_open(site->fabric, O_RDWR | O_CREAT, "ports/%s.udp", adapter);
	if (file < 0)
		return location_refuse(user_error, site->fabric->directory, -file);
	while (flock(file, LOCK_EX) && errno == EINTR)
		continue;
	return file;
}

static bool has_members(int file)
{
	return files_is_locked(file, 0, 0);
}

/*
 * Checks that the UDP port is free, or used by this fabric. SO_REUSEPORT alone would also share it
 * with another fabric, whose slots are not ours.
 */
static int check_port(int file, const struct udp_endpoint *endpoint)
{
	const struct timespec pause = timespec_from_ns(NS_PER_MS);
	struct udp_socket trial;

	for (unsigned attempts = 1;; attempts++) {
		int err = udp_socket_open(&trial, endpoint, UDP_EXCLUSIVE);

		if (!err)
			close(trial.fd);
		if (err == -EADDRINUSE && has_members(file))
			return 0;
		if (err != -EADDRINUSE || attempts == BIND_ATTEMPTS)
			return err;
		nanosleep(&pause, NULL);
	}
}

/* Returns the locked file, as open_file() does, if the adapter's UDP port is available. */
static int lock_and_check_port(const struct udp_site *site, struct udp_endpoint *endpoint,
			       struct user_error *user_error)
{
	int file;
	int err;

	site->network->locate(&site->address, &site->host, endpoint);
	file = open_file(site, user_error);
	if (file < 0)
		return file;
	err = check_port(file, endpoint);
	if (!err)
		return file;
	close(file);
	return report_socket_error(user_error, endpoint, err);
}

int udp_group_check(const struct udp_site *site, struct user_error *user_error)
{
	struct udp_endpoint endpoint = { 0 };
	int file = lock_and_check_port(site, &endpoint, user_error);

	if (file < 0)
		return file;
	close(file);
	return 0;
}

static int take_socket(const struct udp_site *site)
{
	int fd = site->spare_socket ? *site->spare_socket : -1;

	if (fd < 0)
		return udp_socket_create(&site->host);
	*site->spare_socket = -1;
	return fd;
}

int udp_group_join(struct udp_group *group, const struct udp_site *site, unsigned slot,
		   struct udp_socket *sock, struct user_error *user_error)
{
	struct flock first_place = { .l_type = F_RDLCK, .l_len = 1 };
	struct udp_endpoint endpoint = { 0 };
	int file = lock_and_check_port(site, &endpoint, user_error);
	int err;

	if (file < 0)
		return file;
	err = fcntl(file, F_OFD_SETLK, &first_place)
		      ? -errno
		      : udp_socket_bind(sock, take_socket(site), &endpoint, UDP_SHARED);
	if (err) {
		close(file);
		return report_socket_error(user_error, &endpoint, err);
	}
	*group = (struct udp_group){
		.file = private_fd_adopt(file),
		.slot = slot,
		.slot_field = site->network->slot_field,
	};
	if (has_members(group->file))
		udp_group_survey(group, sock);
	flock(group->file, LOCK_UN);
	return 0;
}
