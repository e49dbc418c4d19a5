// A few bytes outside the backend that say which head is the newest.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "shared/base/result.h"
#include "store/core/options.h"

namespace pudica::store {

class Anchor {
 public:
  virtual ~Anchor() = default;

  // Empty if nothing was ever written.
  virtual Result<std::string> read() = 0;

  // Replaces the kAnchorSize bytes, durably. After an error they are the old or the new ones.
  virtual Result<> write(std::string_view record) = 0;

  // "file" or "tpm".
  [[nodiscard]] virtual std::string kind() const = 0;

  // For messages.
  [[nodiscard]] virtual std::string location() const = 0;
};

// Neither touches anything yet.
std::unique_ptr<Anchor> make_anchor(const Options& options);
std::unique_ptr<Anchor> make_tpm_anchor(const std::string& tcti, uint32_t index);

}  // namespace pudica::store
