// ECDSA, on whichever curve a key type names.
#pragma once

#include "shared/key_types/key_type.h"

namespace pudica {

extern const Algorithm kEcdsa;

}  // namespace pudica
