/* SPDX-License-Identifier: MIT */
/*
 * The engine's stored formats, for code that reads or writes them. It needs nothing linked.
 *
 *   machine/record_format.h   how a record is laid out and sealed
 *   algorithms/key_types.h    the shapes, and the fields of each
 *   algorithms/envelope.h     how a key travels to the engine
 */
#ifndef PUDICA_ENGINE_RECORD_H
#define PUDICA_ENGINE_RECORD_H

#include "algorithms/envelope.h"
#include "algorithms/key_types.h"
#include "machine/record_format.h"

#endif
