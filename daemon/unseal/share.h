// One holder's part of a split slot's secret, and its line of text:
//
//   pudica:<start of the store's ID>:<slot>:<number>:<60 digits of value and checksum>
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/result.h"
#include "shared/secrets/secret.h"

namespace pudica::unseal {

inline constexpr uint32_t kMinThreshold = 2;
inline constexpr uint32_t kMaxShares = 32;
inline constexpr size_t kShareSize = 32;
inline constexpr size_t kLongestShareLine = 512;

struct Share {
  std::string store;  // from short_store_name
  std::string slot;
  uint32_t number = 0;  // from 1
  Secret value;
};

// Eight hex digits.
std::string short_store_name(std::string_view store_id);

// "share 2 of slot 'shares'"
std::string describe_share(const Share& share);

Secret format_share(const Share& share);

// It takes the line however it was spaced and whatever its case. An error holds none of the text.
Result<Share> parse_share(std::string_view line);

// Whether `line` was meant as a share, mistyped or not.
bool looks_like_share(std::string_view line);

// The lines of a file of shares, but for blank ones and those that start with '#'.
std::vector<std::string_view> share_lines(std::string_view text);

}  // namespace pudica::unseal
