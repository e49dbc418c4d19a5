// What the helper's failures mean to a caller.
#pragma once

#include "common/result.h"
#include "engine/engine.h"

namespace pudica {

Error sealed_error();
Error stopping_error();

// `status` is not PUDICA_OK.
Error engine_error(pudica_status status);

}  // namespace pudica
