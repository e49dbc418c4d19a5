// The engine's formats and arithmetic, worked out with OpenSSL alone.
#pragma once

#include <openssl/bn.h>

#include <array>
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <utility>

#include "engine/engine.h"

namespace reference {

using Bytes = std::string;
using Random = std::mt19937_64;

class Number {
 public:
  Number(uint64_t value = 0);  // NOLINT(google-explicit-constructor): formulas read better.
  static Number from_big_endian(const Bytes& bytes);
  static Number from_little_endian(const Bytes& bytes);
  static Number from_hex(const std::string& hex);
  static Number power_of_two(int exponent);

  [[nodiscard]] Bytes big_endian(size_t size) const;
  [[nodiscard]] Bytes little_endian(size_t size) const;
  [[nodiscard]] size_t size() const { return BN_num_bytes(get()); }
  [[nodiscard]] Number power(const Number& exponent, const Number& modulus) const;
  [[nodiscard]] Number inverse(const Number& modulus) const;  // 0 if there is none
  [[nodiscard]] BIGNUM* get() const { return value_.get(); }

 private:
  std::shared_ptr<BIGNUM> value_;
};

Number operator+(const Number& a, const Number& b);
Number operator-(const Number& a, const Number& b);
Number operator*(const Number& a, const Number& b);
Number operator/(const Number& a, const Number& b);
Number operator%(const Number& a, const Number& b);
bool operator==(const Number& a, const Number& b);
bool operator<(const Number& a, const Number& b);

Bytes random_bytes(Random& random, size_t size);
Number random_below(Random& random, const Number& limit);

Bytes cmac(const Bytes& key, const Bytes& message);
Bytes derive(const Bytes& root, const std::string& label, const Bytes& context);
Bytes counter_mode(const Bytes& key, const Bytes& text);

// A record in the clear.
struct Key {
  pudica_shape shape;
  Bytes public_part;
  Bytes private_part;
  pudica_purpose purpose = PUDICA_PURPOSE_SIGNING_KEY;
  uint8_t bound = 0;

  bool operator==(const Key&) const = default;
};

struct MasterKey {
  Bytes key;
  uint32_t epoch = 1;

  [[nodiscard]] pudica_master_info info() const;
  [[nodiscard]] Key as_next() const;
  [[nodiscard]] Bytes seal(const Key& plain, Random& random) const;
  [[nodiscard]] Key open(const Bytes& record) const;  // Throws unless it is authentic.
};

struct RsaKey {
  Number p, q, e;

  // The primes are the first from a seeded start that suit the exponent.
  static RsaKey generate(Random& random, int p_bits, int q_bits, const Number& e = 65537);
  [[nodiscard]] static bool is_likely_prime(const Number& candidate);
  static Number prime_from(Number start, bool upwards, const Number& e = 65537);

  [[nodiscard]] Number n() const { return p * q; }
  [[nodiscard]] Number d() const;  // modulo lcm(p - 1, q - 1)
  [[nodiscard]] bool passes_openssl_check() const;
  [[nodiscard]] Number sign(const Number& message) const;
  [[nodiscard]] Key plain(pudica_shape at_least = PUDICA_SHAPE_RSA_2048) const;
  [[nodiscard]] Bytes envelope_for(const Key& carried, Random& random) const;
};

// ECDSA's curves and Ed25519's. reference_curves.cc has them.
struct Curve {
  pudica_shape shape;

  [[nodiscard]] pudica_operation operation() const {
    return shape == PUDICA_SHAPE_ED25519 ? PUDICA_EDDSA : PUDICA_ECDSA;
  }
  [[nodiscard]] size_t size() const { return order().size(); }
  [[nodiscard]] size_t field_size() const { return pudica_record_layout_of(shape).field_size; }
  [[nodiscard]] Number order() const;
  [[nodiscard]] std::pair<Number, Number> times_generator(const Number& scalar) const;
  [[nodiscard]] Key plain(const Number& d) const;

  // These take the job's input. OpenSSL verifies only EdDSA's pure scheme.
  [[nodiscard]] Bytes random_input(Random& random) const;
  [[nodiscard]] Bytes sign(const Number& d, const Number& nonce, const Bytes& input) const;
  [[nodiscard]] bool verifies(const Key& key, const Bytes& input, const Bytes& signature) const;
};

inline constexpr std::array kEcdsaCurves{Curve{PUDICA_SHAPE_P256}, Curve{PUDICA_SHAPE_P384},
                                         Curve{PUDICA_SHAPE_P521}, Curve{PUDICA_SHAPE_SECP256K1}};
inline constexpr Curve kEd25519{PUDICA_SHAPE_ED25519};
inline constexpr std::array kCurves{kEcdsaCurves[0], kEcdsaCurves[1], kEcdsaCurves[2],
                                    kEcdsaCurves[3], kEd25519};

Bytes sha512(const Bytes& text);

}  // namespace reference
