// RSA with two primes.
#pragma once

#include "shared/key_types/key_type.h"

namespace pudica {

extern const Algorithm kRsa;

}  // namespace pudica
