/* The handlers of ioctl.c's table. */
#pragma once

#include "kernel/uverbs/method.h"

/* device_methods.c */
method_handler method_get_context;
method_handler method_query_context;
method_handler method_alloc_async_events;
method_handler method_query_port;
method_handler method_query_port_speed;
method_handler method_query_gid_entry;
method_handler method_query_gid_table;

/* dm_methods.c */
method_handler method_alloc_dm;
method_handler method_free_dm;
method_handler method_reg_dm_mr;

/* mr_methods.c */
method_handler method_reg_dmabuf_mr;
method_handler method_reg_mr;
method_handler method_query_mr;
method_handler method_advise_mr;
method_handler method_ask_mr_driver;
