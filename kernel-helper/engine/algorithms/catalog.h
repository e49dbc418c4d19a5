/* SPDX-License-Identifier: MIT */
/* Looks things up in the table of key types. Each lookup gives NULL for what is not there. */
#ifndef PUDICA_ENGINE_ALGORITHMS_CATALOG_H
#define PUDICA_ENGINE_ALGORITHMS_CATALOG_H

#include "algorithm.h"

/* The rows, and then one whose shape is 0. */
extern const struct key_type pudica_key_types[];

const struct key_type *pudica_key_type_of(uint32_t shape);

const struct operation *pudica_operation_of(const struct key_type *type, uint32_t number);

/* The operation of that number, of the first type that allows it. */
const struct operation *pudica_operation_of_any_type(uint32_t number);

#endif
