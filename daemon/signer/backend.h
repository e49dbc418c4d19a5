// Chooses the backend, and holds it to what the operator requires.
#pragma once

#include <memory>
#include <string>

#include "signer/helper.h"

namespace pudica {

enum class Backend : uint8_t { kAuto, kKernel, kUser };

// The least protection with which the daemon may run.
struct Requirements {
  bool debug_registers = false;
  bool registers_only = false;
  bool transactional = false;
};

// Fails, saying what is missing and how to get it, if the protection is less than `required`.
Result<std::unique_ptr<Helper>> open_backend(Backend backend, const HelperOptions& options,
                                             const Requirements& required);

// What the host says about TSX.
struct TsxFacts {
  bool has_rtm = false;
  std::string taa;  // /sys/devices/system/cpu/vulnerabilities/tsx_async_abort
  bool intel = false;
  bool virtualized = false;
  std::string command_line;  // the kernel's
};

// Why transactions do not work on such a host, and whether tsx=on would help.
std::string explain_missing_transactions(const TsxFacts& facts);

}  // namespace pudica
