/* SPDX-License-Identifier: MIT */
#ifndef PUDICA_ENGINE_GEOMETRY_H
#define PUDICA_ENGINE_GEOMETRY_H

#include "core.h"

static inline bool is_rsa_shape(uint32_t shape) {
  return shape >= PUDICA_SHAPE_RSA_2048 && shape <= PUDICA_SHAPE_RSA_4096;
}

static inline bool is_ec_shape(uint32_t shape) {
  return shape == PUDICA_SHAPE_P256 || shape == PUDICA_SHAPE_P384;
}

/* Says how an engine holds the numbers of an RSA or EC shape. */
void pudica_geometry_choose(struct geometry *geometry, uint32_t engine, uint32_t shape);

#endif
