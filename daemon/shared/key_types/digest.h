// The hash functions that signatures and OAEP may use.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

struct evp_md_st;

namespace pudica {

// The numbers are the API's.
enum class Hash : uint8_t { kNone, kSha1, kSha224, kSha256, kSha384, kSha512 };
inline constexpr Hash kHashes[] = {Hash::kSha1, Hash::kSha224, Hash::kSha256, Hash::kSha384,
                                   Hash::kSha512};

struct Digest {
  // `hash` is not kNone.
  static const Digest& of(Hash hash);

  std::string operator()(std::string_view data) const;

  std::string_view name;
  size_t size;
  std::string_view info_prefix;  // A DigestInfo is this, followed by the digest.
  const evp_md_st* algorithm;
};

}  // namespace pudica
