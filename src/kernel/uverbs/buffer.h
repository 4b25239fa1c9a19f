/*
 * The memory that a method gives to a new object, by its address or as part of a dma-buf.
 * Everything but method_buffer() needs the engine's lock.
 */
#pragma once

#include "kernel/later_abi.h"
#include "kernel/uverbs/method.h"
#include "kernel/uverbs/object.h"

/* Reads a required attribute that holds a descriptor. Returns 0 or -errno. */
int method_buffer(struct method_call *call, uint16_t id, struct buffer_desc *desc);

/* Keeps the memory for the device to write to, until the object is freed. Returns 0 or -errno. */
int buffer_hold(struct object *object, const struct buffer_desc *desc, struct nic_buffer **buffer);

void buffers_release(struct object *object);

/* In a forked child, which has no pins: the buffers follow their addresses from now on. */
void buffers_inherit(struct object *object);
