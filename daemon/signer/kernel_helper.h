// The kernel backend: the engine in pudica.ko, reached through /dev/pudica.
#pragma once

#include <memory>

#include "signer/helper.h"

namespace pudica {

bool kernel_module_loaded();

// Needs root. A master key that the module holds already is taken into use.
Result<std::unique_ptr<Helper>> open_kernel_helper(const HelperOptions& options);

}  // namespace pudica
