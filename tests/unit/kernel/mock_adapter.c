#include "mock_adapter.h"

#include <fcntl.h>
#include <stdlib.h>

#include "engine/engine.h"
#include "kernel/uverbs/context.h"
#include "rundir/directory.h"

struct mock mock;

static struct nic the_nic;

static int open_adapter(const struct nic_config *config, struct nic **nic)
{
	(void)config;
	mock.open_adapters++;
	*nic = &the_nic;
	return 0;
}

static void close_adapter(struct nic *nic)
{
	(void)nic;
	mock.open_adapters--;
}

static int take_error(void)
{
	int err = mock.next_error;

	mock.next_error = 0;
	return err;
}

/* Each creation answers with the driver's request, so that a test sees both arrive. */
static int make(size_t size, struct udata *udata, void *object)
{
	int err = take_error();

	if (err)
		return err;
	udata->reply_used = MIN_OF(udata->request_size, udata->reply_size);
	memcpy(udata->reply, udata->request, udata->reply_used);
	*(void **)object = calloc(1, size);
	mock.live_objects++;
	return 0;
}

static void unmake(void *object)
{
	free(object);
	mock.live_objects--;
}

static int query_device(struct nic *nic, struct ib_uverbs_query_device_resp *attr,
			struct udata *udata)
{
	(void)nic, (void)udata;
	attr->max_qp = MOCK_MAX_QP;
	return 0;
}

static int query_port_speed(struct nic *nic, uint64_t *speed)
{
	(void)nic;
	*speed = MOCK_PORT_SPEED;
	return 0;
}

static int alloc_context(struct nic_context *context, struct udata *udata)
{
	(void)context, (void)udata;
	return take_error();
}

static int alloc_pd(struct nic_context *context, struct udata *udata, struct nic_pd **pd)
{
	(void)context;
	return make(sizeof(**pd), udata, pd);
}

static void free_pd(struct nic_pd *pd)
{
	unmake(pd);
}

static int reg_mr(struct nic_pd *pd, const struct nic_mr_attr *attr, int pin_error,
		  struct udata *udata, struct nic_mr **mr)
{
	int err = pin_error ? pin_error : make(sizeof(**mr), udata, mr);

	if (!err)
		**mr = (struct nic_mr){ .pd = pd, .attr = *attr };
	return err;
}

/* Touches the PD, so that a sanitizer sees if that went first. */
static void dereg_mr(struct nic_mr *mr)
{
	mr->pd->context = NULL;
	unmake(mr);
}

static int mr_method(struct nic_mr *mr, uint16_t method,
		     struct nic_method_attr outputs[NIC_METHOD_ATTR_LIMIT])
{
	outputs[0] = (struct nic_method_attr){ MOCK_MR_LENGTH_ATTR, 2, mr->attr.length };
	return method == MOCK_MR_METHOD ? 1 : -EPROTONOSUPPORT;
}

static int create_cq(struct nic_context *context, const struct nic_cq_attr *attr,
		     struct udata *udata, struct nic_cq **cq)
{
	(void)context;
	mock.listener = attr->listener;
	return make(sizeof(**cq), udata, cq);
}

static void destroy_cq(struct nic_cq *cq)
{
	unmake(cq);
}

static int create_qp(struct nic_pd *pd, const struct nic_qp_attr *attr, struct udata *udata,
		     struct nic_qp **qp)
{
	int err = make(sizeof(**qp), udata, qp);

	mock.listener = attr->listener;
	if (!err)
		(*qp)->pd = pd;
	return err;
}

static int modify_qp(struct nic_qp *qp, const struct ib_uverbs_modify_qp *attr, struct udata *udata)
{
	(void)qp, (void)attr, (void)udata;
	return 0;
}

static void destroy_qp(struct nic_qp *qp)
{
	qp->pd->context = NULL;
	unmake(qp);
}

static void sq_doorbell(struct nic_qp *qp)
{
	(void)qp;
	mock.doorbells++;
	errno = EAGAIN; /* as a real device's system calls might */
}

static void forget_qps(struct nic *nic)
{
	(void)nic;
}

static const struct nic_driver driver = {
	.comp_vectors = 1,
	.open = open_adapter,
	.forget_qps = forget_qps,
	.close = close_adapter,
	.query_device = query_device,
	.query_port_speed = query_port_speed,
	.alloc_context = alloc_context,
	.alloc_pd = alloc_pd,
	.free_pd = free_pd,
	.reg_mr = reg_mr,
	.dereg_mr = dereg_mr,
	.mr_method = mr_method,
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.create_qp = create_qp,
	.modify_qp = modify_qp,
	.destroy_qp = destroy_qp,
	.sq_doorbell = sq_doorbell,
};

static void identify(const struct nic_config *config, struct nic_identity *identity)
{
	(void)config;
	*identity = (struct nic_identity){ .driver_id = MOCK_DRIVER_ID, .gid_table_length = 1 };
}

static bool read_gid(const struct nic_config *config, unsigned index, struct nic_gid *gid)
{
	(void)config;
	(void)index;
	(void)gid;
	return false;
}

static struct fabric_config fabric;
static const struct nic_model model = {
	.name = "mock", .driver = &driver, .identify = identify, .read_gid = read_gid
};
static const struct nic_config mock_config = { .model = &model,
					       .fabric = &fabric,
					       .name = "mock_0" };

int mock_install(void **state)
{
	struct user_error user_error;

	(void)state;
	return fabric_directory_join(&fabric, "./fabric", &user_error) < 0 ? -1 : 0;
}

int mock_open(void)
{
	int fd = context_open(&mock_config, O_RDWR | O_CLOEXEC);

	assert_true(fd >= 0);
	return fd;
}

void mock_complete(struct nic_listener *listener)
{
	engine_lock();
	listener->on_completion(listener);
	engine_unlock();
}

void mock_raise(struct nic_listener *listener, enum ibv_event_type event)
{
	engine_lock();
	listener->on_async_event(listener, event);
	engine_unlock();
}
