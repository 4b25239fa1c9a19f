/* What a program does to memory that a request is using. */
#include <sys/mman.h>

#include "rig.h"
#include "util/clock.h"
#include "util/system_call.h"

/* Long enough for the adapter to finish, though no result depends on that. */
static void dawdle(void)
{
	const struct timespec pause = timespec_from_ns(5 * NS_PER_MS);

	nanosleep(&pause, NULL);
}

__attribute__((noinline)) static void send_and_reuse(struct rig *rig)
{
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_send(rig, sge_in(rig->sender.mr, 0, LENGTH));
	dawdle();
	rig->sender.memory[LENGTH - rig->is_buggy]++;
	rig_expect(rig, &rig->sender);
	rig->sender.memory[0]++;
	rig_expect(rig, &rig->target);
}

/* These two differ only in the outermost of the frames that lead to the post. */
__attribute__((noinline)) static void first_caller(struct rig *rig)
{
	for (volatile int i = 0; i < 3; i++)
		send_and_reuse(rig);
}

__attribute__((noinline)) static void second_caller(struct rig *rig)
{
	for (volatile int i = 0; i < 2; i++)
		send_and_reuse(rig);
}

static void changed_buffer(struct rig *rig)
{
	rig_connect(rig);
	first_caller(rig);
	second_caller(rig);
}

/* With no receive posted, the send cannot finish. */
static void changed_unsignaled(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, LENGTH);
	struct ibv_send_wr wr = rig_request(rig, IBV_WR_SEND, &sge);

	rig_connect(rig);
	wr.send_flags = 0;
	must_succeed(rig_post(rig, wr), "posting a send");
	rig->sender.memory[0] += rig->is_buggy;
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_expect(rig, &rig->target);
	sge = sge_in(rig->sender.mr, LENGTH, LENGTH);
	must_succeed(rig_post(rig, rig_request(rig, IBV_WR_RDMA_READ, &sge)), "posting a read");
	rig_expect(rig, &rig->sender);
}

static void mirrored_counter(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, 1);

	rig_connect(rig);
	for (int i = 0; i < 2; i++) {
		rig->sender.memory[0]++;
		must_succeed(rig_post(rig, rig_request(rig, IBV_WR_RDMA_WRITE, &sge)),
			     "posting a write");
		if (!rig->is_buggy)
			rig_expect(rig, &rig->sender);
	}
	for (int i = 0; rig->is_buggy && i < 2; i++)
		rig_expect(rig, &rig->sender);
}

/* A message reaches the sender while its own send, for want of a receive, cannot finish. */
static void overtake_send(struct rig *rig, size_t receive_offset)
{
	struct ibv_sge own = sge_in(rig->sender.mr, receive_offset, LENGTH);
	struct ibv_sge reply = sge_in(rig->target.mr, LENGTH, LENGTH);
	struct ibv_send_wr wr = rig_request(rig, IBV_WR_SEND, &reply);

	rig_connect(rig);
	memset(rig->target.memory, 'r', MEMORY_BYTES);
	endpoint_post_receive(&rig->sender, RECEIVE_ID, &own, 1);
	rig_send(rig, sge_in(rig->sender.mr, 0, LENGTH));
	must_succeed(rig->kind->post(&rig->target, &wr), "posting a reply");
	rig_expect(rig, &rig->sender);
	rig_expect(rig, &rig->target);
}

static void let_send_finish(struct rig *rig)
{
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_expect(rig, &rig->sender);
}

static void received_into_send(struct rig *rig)
{
	overtake_send(rig, rig->is_buggy ? 0 : LENGTH);
	let_send_finish(rig);
}

static void changed_after_reply(struct rig *rig)
{
	overtake_send(rig, LENGTH);
	rig->sender.memory[0] += rig->is_buggy;
	let_send_finish(rig);
}

/* The peer invalidates the key of a send whose completion has not been polled. That is no error. */
static void invalidated_before_poll(struct rig *rig)
{
	struct ibv_mr *mr = rig_register(&rig->sender, IBV_ACCESS_REMOTE_READ);
	struct ibv_sge reply = sge_in(rig->target.mr, LENGTH, LENGTH);
	struct ibv_send_wr wr = rig_request(rig, IBV_WR_SEND_WITH_INV, &reply);
	struct ibv_sge own = sge_in(rig->sender.mr, 0, LENGTH);

	rig_connect(rig);
	wr.invalidate_rkey = mr->rkey;
	endpoint_post_receive(&rig->sender, RECEIVE_ID, &own, 1);
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_send(rig, sge_in(mr, 0, LENGTH));
	must_succeed(rig->kind->post(&rig->target, &wr), "posting a reply");
	dawdle();
	for (int i = 0; i < 2; i++) {
		rig_expect(rig, &rig->sender);
		rig_expect(rig, &rig->target);
	}
	deregister(mr);
}

static void deregister_under_send(struct rig *rig, bool has_receive)
{
	struct ibv_mr *mr = rig_register(&rig->sender, 0);

	rig_connect(rig);
	if (has_receive)
		rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_send(rig, sge_in(mr, 0, LENGTH));
	if (rig->is_buggy)
		deregister(mr);
	if (!has_receive)
		rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_expect(rig, &rig->sender);
	if (!rig->is_buggy)
		deregister(mr);
}

static void deregistered_in_flight(struct rig *rig)
{
	deregister_under_send(rig, false);
}

static void deregistered_before_poll(struct rig *rig)
{
	deregister_under_send(rig, true);
}

static void unmap_if_buggy(const struct rig *rig, const struct ibv_mr *mr)
{
	if (rig->is_buggy && munmap(mr->addr, mr->length))
		err(EXIT_FAILURE, "munmap");
}

/* The first message makes the link, whose memory might otherwise fill the hole. */
static void connect_and_greet(struct rig *rig)
{
	rig_connect(rig);
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_send(rig, sge_in(rig->sender.mr, 0, LENGTH));
	rig_expect(rig, &rig->sender);
	rig_expect(rig, &rig->target);
}

static void unmapped_send(struct rig *rig)
{
	struct ibv_mr *mr = rig_register(&rig->sender, 0);

	connect_and_greet(rig);
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_send(rig, sge_in(mr, 0, LENGTH));
	unmap_if_buggy(rig, mr);
	rig_expect(rig, &rig->sender);
	deregister(mr);
}

static void unmap_unseen_if_buggy(const struct rig *rig, const struct ibv_mr *mr)
{
	if (rig->is_buggy && system_call(SYS_munmap, (long)mr->addr, (long)mr->length))
		errx(EXIT_FAILURE, "munmap");
}

static void receive_after(struct rig *rig, void (*unmap)(const struct rig *, const struct ibv_mr *))
{
	struct ibv_mr *mr = rig_register(&rig->target, IBV_ACCESS_LOCAL_WRITE);

	connect_and_greet(rig);
	rig_post_receive(rig, sge_in(mr, 0, LENGTH));
	unmap(rig, mr);
	rig_send(rig, sge_in(rig->sender.mr, 0, LENGTH));
	dawdle();
	rig_expect(rig, &rig->target);
	rig_expect(rig, &rig->sender);
	deregister(mr);
}

static void unmapped_receive(struct rig *rig)
{
	receive_after(rig, unmap_if_buggy);
}

/* No wrapper sees a system call instruction, so the adapter faults. */
static void unmapped_unseen(struct rig *rig)
{
	receive_after(rig, unmap_unseen_if_buggy);
}

/* The checker must leave this fault alone. */
static void own_fault(struct rig *rig)
{
	struct ibv_mr *mr = rig_register(&rig->sender, 0);

	unmap_if_buggy(rig, mr);
	*(volatile char *)mr->addr = 1;
	deregister(mr);
}

static void overlapping_receives(struct rig *rig)
{
	rig_connect(rig);
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	rig_post_receive(rig, sge_in(rig->target.mr, LENGTH - rig->is_buggy, LENGTH));
	/* A buffer whose receive has completed may be posted again. */
	rig_send(rig, sge_in(rig->sender.mr, 0, LENGTH));
	rig_expect(rig, &rig->target);
	rig_post_receive(rig, sge_in(rig->target.mr, 0, 1));
	rig_expect(rig, &rig->sender);
}

__attribute__((noinline)) static void post_twice(struct rig *rig, size_t offset)
{
	for (volatile int i = 0; i < 2; i++)
		rig_post_receive(rig, sge_in(rig->target.mr, offset, LENGTH));
}

static void overlaps_from_two_callers(struct rig *rig)
{
	rig_connect(rig);
	post_twice(rig, 0);
	post_twice(rig, LENGTH);
}

/* Where there is inline data, it needs no key, and its buffer is free at once. */
static void inline_data(struct rig *rig)
{
	struct ibv_sge sge = sge_in(rig->sender.mr, 0, 16);
	struct ibv_send_wr wr = rig_request(rig, IBV_WR_SEND, &sge);
	bool has_inline = rig->sender.limits.inline_bytes;

	rig_connect(rig);
	rig_post_receive(rig, sge_in(rig->target.mr, 0, LENGTH));
	if (has_inline || rig->is_buggy)
		wr.send_flags |= IBV_SEND_INLINE;
	must_succeed(rig_post(rig, wr), "posting a send");
	rig->sender.memory[0] += has_inline;
	rig_expect(rig, &rig->sender);
}

const struct scenario buffer_scenarios[] = {
	{ "changed-buffer", changed_buffer },
	{ "changed-unsignalled", changed_unsignaled },
	{ "mirrored-counter", mirrored_counter },
	{ "received-into-send", received_into_send },
	{ "changed-after-reply", changed_after_reply },
	{ "invalidated-before-poll", invalidated_before_poll },
	{ "deregistered-in-flight", deregistered_in_flight },
	{ "deregistered-before-poll", deregistered_before_poll },
	{ "unmapped-send", unmapped_send },
	{ "unmapped-receive", unmapped_receive },
	{ "unmapped-unseen", unmapped_unseen },
	{ "own-fault", own_fault },
	{ "overlapping-receives", overlapping_receives },
	{ "overlaps-from-two-callers", overlaps_from_two_callers },
	{ "inline-data", inline_data },
	{ 0 },
};
