/* SPDX-License-Identifier: MIT */
#ifndef PUDICA_MODULE_DEVICE_H
#define PUDICA_MODULE_DEVICE_H

#include <linux/miscdevice.h>

extern struct miscdevice pudica_device;

#endif
