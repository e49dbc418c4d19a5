/* SPDX-License-Identifier: MIT */
/* The interpreter that keeps secrets in AVX2 and general registers. generator/ is its source. */
#ifndef PUDICA_ENGINE_AVX2_INTERPRETER_H
#define PUDICA_ENGINE_AVX2_INTERPRETER_H

#include "../machine/interpreter.h"

extern const struct interpreter pudica_avx2;

#endif
