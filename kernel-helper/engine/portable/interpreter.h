/* SPDX-License-Identifier: MIT */
/* The interpreter for any CPU with AES-NI. It keeps secrets in the arena during a step. */
#ifndef PUDICA_ENGINE_PORTABLE_INTERPRETER_H
#define PUDICA_ENGINE_PORTABLE_INTERPRETER_H

#include "../machine/interpreter.h"

extern const struct interpreter pudica_portable;

#endif
