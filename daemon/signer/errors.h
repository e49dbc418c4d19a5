// What the helper's failures mean to a caller.
#pragma once

#include "engine/engine.h"
#include "shared/base/result.h"

namespace pudica {

Error sealed_error();
Error stopping_error();

// `status` is not PUDICA_OK.
Error engine_error(pudica_status status);

}  // namespace pudica
