/* SPDX-License-Identifier: MIT */
/* The interpreter that keeps secrets in AVX-512 registers. generator/ is its source. */
#ifndef PUDICA_ENGINE_AVX512_INTERPRETER_H
#define PUDICA_ENGINE_AVX512_INTERPRETER_H

#include "../machine/interpreter.h"

extern const struct interpreter pudica_avx512;

#endif
