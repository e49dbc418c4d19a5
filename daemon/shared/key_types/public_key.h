// The public half of a sealed record, and the DER that goes with it.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "shared/base/result.h"

namespace pudica {

struct PublicKey {
  // It does not authenticate the record: the engine does that at each use.
  static Result<PublicKey> of_record(std::string_view record);

  [[nodiscard]] bool is_rsa() const { return !modulus.empty(); }
  [[nodiscard]] size_t bytes() const { return (bits + 7) / 8; }
  [[nodiscard]] std::string type() const;

  size_t bits = 0;       // of the modulus, or of the curve
  std::string modulus;   // big-endian, without leading zeros; empty for an EC key
  std::string exponent;  // likewise
  std::string der;       // SubjectPublicKeyInfo
};

// SEQUENCE { r, s } for the engine's r and s.
std::string ecdsa_to_der(std::string_view r_and_s);

}  // namespace pudica
