// What an envelope's writer allows its key to become. docs/design/store.md has the bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "shared/base/result.h"

namespace pudica {

struct Terms {
  // Takes the numbers of pudica.v1.Operation. As in KeySettings, none means signing alone.
  template <typename Numbers>
  void allow(const Numbers& operations) {
    if (!operations.empty()) allowed = 0;
    for (const auto number : operations) allowed |= 1U << static_cast<unsigned>(number);
  }

  std::string id;
  uint32_t allowed = 1U << 1;  // Bit n is the operation with the number n.
  // As in pudica.v1.Limits: zero means no limit.
  double rate = 0;
  uint32_t burst = 0;
  uint32_t in_flight = 0;
  uint64_t daily = 0;
  std::string recovery;  // For a key out of a backup: a pudica.v1.stored.Recovered.
};

Result<> check_key_id(std::string_view id);

std::string encode_terms(const Terms& terms);
// Absent if they are malformed, or of a newer version.
std::optional<Terms> decode_terms(std::string_view bytes);

}  // namespace pudica
