// What a summary holds in place of its digests.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "shared/base/openssl.h"

namespace pudica::audit {

// A multiset hash (Bellare and Micciancio's MuHash): the product of SHAKE256 of each digest, modulo
// the 2048-bit prime of RFC 3526. Neither order nor grouping changes it, so a caller can check its
// digests without knowing which summary each went into.
class DigestSet {
 public:
  DigestSet();

  void add(std::string_view digest);
  void add(const DigestSet& other);
  // A `product` of another length than product() gives is ignored.
  void add_summary(uint64_t count, std::string_view product);

  [[nodiscard]] uint64_t count() const { return count_; }
  // 256 bytes, big-endian.
  [[nodiscard]] std::string product() const;

 private:
  void multiply(std::string_view factor);

  uint64_t count_ = 0;
  Bignum product_;
};

}  // namespace pudica::audit
