// The root of a shared store, as `pudica status` shows it and the config takes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "store/core/formats.h"

namespace pudica::store {

// Names one head, and with it the whole state of a store.
struct Root {
  uint64_t generation = 0;
  std::string head_digest;
  std::string check_value;  // of the master key that the heads after it must have

  bool operator==(const Root&) const = default;
};

Root root_of(uint64_t generation, std::string_view stored_head, const Header& header);

// "GENERATION:HEX", with the digest and then the check value.
std::string to_text(const Root& root);
std::optional<Root> parse_root(std::string_view text);

}  // namespace pudica::store
