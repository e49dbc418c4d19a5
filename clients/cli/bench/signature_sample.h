// A few of the signatures that a benchmark gets, kept to be verified once the clock has stopped.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/result.h"

namespace pudica::cli {

// The sample is spread evenly over the run, however long that is.
class SignatureSample {
 public:
  void offer(std::string_view signature);

  [[nodiscard]] size_t size() const { return kept_.size(); }

  // Each must sign the message in the key's default scheme. `public_key` is in DER, and `hash` is
  // null for a key that takes none.
  [[nodiscard]] Result<> verify(std::string_view public_key, const char* hash,
                                std::string_view message) const;

 private:
  std::vector<std::string> kept_;
  uint64_t offered_ = 0;
  uint64_t stride_ = 1;
};

}  // namespace pudica::cli
