/* SPDX-License-Identifier: MIT */
#ifndef PUDICA_ENGINE_ALGORITHMS_RSA_SEARCH_H
#define PUDICA_ENGINE_ALGORITHMS_RSA_SEARCH_H

#include "algorithm.h"

/* PUDICA_GENERATE, for RSA. */
extern const struct operation pudica_rsa_search;

#endif
