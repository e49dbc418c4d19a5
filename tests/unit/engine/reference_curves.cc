#define OPENSSL_SUPPRESS_DEPRECATED  // EC_KEY is the short way to verify a bare r and s.
#include <openssl/ec.h>
#include <openssl/evp.h>
#include <openssl/obj_mac.h>
#include <openssl/sha.h>

#include <map>
#include <stdexcept>

#include "reference.h"

namespace reference {
namespace {

using Point = std::pair<Number, Number>;

template <typename T>
using Held = std::unique_ptr<T, void (*)(T*)>;

const uint8_t* unsigned_bytes(const Bytes& bytes) {
  return reinterpret_cast<const uint8_t*>(bytes.data());
}

const EC_GROUP* group_of(pudica_shape shape) {
  const auto named = [](int nid) {
    return std::shared_ptr<EC_GROUP>(EC_GROUP_new_by_curve_name(nid), EC_GROUP_free);
  };
  static const std::map<pudica_shape, std::shared_ptr<EC_GROUP>> groups{
      {PUDICA_SHAPE_P256, named(NID_X9_62_prime256v1)},
      {PUDICA_SHAPE_P384, named(NID_secp384r1)},
      {PUDICA_SHAPE_P521, named(NID_secp521r1)},
      {PUDICA_SHAPE_SECP256K1, named(NID_secp256k1)}};
  return groups.at(shape).get();
}

// OpenSSL multiplies by no scalar of ours on this curve. This is the projective addition law.
Point times_edwards_base(const Number& scalar) {
  using Projective = std::array<Number, 3>;
  static const Number p = Number::power_of_two(255) - 19;
  static const Number d = (p - 121665) * Number(121666).inverse(p) % p;
  const auto sum = [](const Projective& one, const Projective& other) {
    const Number z = one[2] * other[2] % p;
    const Number xx = one[0] * other[0] % p;
    const Number yy = one[1] * other[1] % p;
    const Number over_x = (z * z + d * xx * yy) % p;
    const Number over_y = (z * z - d * xx * yy) % p;
    return Projective{z * over_y * (one[0] * other[1] + one[1] * other[0]) % p,
                      z * over_x * (yy + xx) % p, over_x * over_y % p};
  };
  const Projective base{
      Number::from_hex("216936d3cd6e53fec0a4e231fdd6dc5c692cc7609525a7b2c9562d608f25d51a"),
      Number(5).inverse(p) * 4 % p, 1};
  Projective total{0, 1, 1};
  for (int bit = BN_num_bits(scalar.get()) - 1; bit >= 0; bit--) {
    total = sum(total, total);
    if (BN_is_bit_set(scalar.get(), bit) == 1) total = sum(total, base);
  }
  return {total[0] * total[2].inverse(p) % p, total[1] * total[2].inverse(p) % p};
}

Bytes encoded(const Point& point) {
  return (point.second + (point.first % 2) * Number::power_of_two(255)).little_endian(32);
}

Point point_of(const Key& key) {
  const size_t half = key.public_part.size() / 2;
  return {Number::from_little_endian(key.public_part.substr(0, half)),
          Number::from_little_endian(key.public_part.substr(half))};
}

Bytes sign_eddsa(const Number& scalar, const Number& nonce, const Bytes& input) {
  const Bytes heading = input.substr(0, 2 + static_cast<uint8_t>(input.at(1)));
  const Bytes prefix = heading == Bytes(2, 0) ? "" : "SigEd25519 no Ed25519 collisions" + heading;
  const Bytes r = encoded(times_edwards_base(nonce));
  const Number challenge = Number::from_little_endian(
      sha512(prefix + r + encoded(times_edwards_base(scalar)) + input.substr(heading.size())));
  return r + ((nonce + challenge * scalar) % kEd25519.order()).little_endian(32);
}

bool eddsa_verifies(const Key& key, const Bytes& input, const Bytes& signature) {
  const Bytes point = encoded(point_of(key));
  const Held<EVP_PKEY> public_key(
      EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, unsigned_bytes(point), point.size()),
      EVP_PKEY_free);
  const Held<EVP_MD_CTX> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  return input.starts_with(Bytes(2, 0)) &&
         EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, public_key.get()) == 1 &&
         EVP_DigestVerify(context.get(), unsigned_bytes(signature), signature.size(),
                          unsigned_bytes(input) + 2, input.size() - 2) == 1;
}

}  // namespace

Bytes sha512(const Bytes& text) {
  Bytes digest(SHA512_DIGEST_LENGTH, 0);
  SHA512(unsigned_bytes(text), text.size(), reinterpret_cast<uint8_t*>(digest.data()));
  return digest;
}

Number Curve::order() const {
  if (shape == PUDICA_SHAPE_ED25519)
    return Number::power_of_two(252) + Number::from_hex("14def9dea2f79cd65812631a5cf5d3ed");
  Number order;
  BN_copy(order.get(), EC_GROUP_get0_order(group_of(shape)));
  return order;
}

Point Curve::times_generator(const Number& scalar) const {
  if (shape == PUDICA_SHAPE_ED25519) return times_edwards_base(scalar);
  const EC_GROUP* group = group_of(shape);
  const Held<EC_POINT> point(EC_POINT_new(group), EC_POINT_free);
  Number x;
  Number y;
  if (EC_POINT_mul(group, point.get(), scalar.get(), nullptr, nullptr, nullptr) != 1 ||
      EC_POINT_get_affine_coordinates(group, point.get(), x.get(), y.get(), nullptr) != 1)
    throw std::runtime_error("the point is at infinity");
  return {x, y};
}

Key Curve::plain(const Number& d) const {
  const auto [x, y] = times_generator(d);
  return {shape, x.little_endian(field_size()) + y.little_endian(field_size()),
          d.little_endian(field_size())};
}

Bytes Curve::random_input(Random& random) const {
  if (shape == PUDICA_SHAPE_ED25519) return Bytes(2, 0) + random_bytes(random, 32);
  return random_below(random, Number::power_of_two(BN_num_bits(order().get()))).big_endian(size());
}

Bytes Curve::sign(const Number& d, const Number& nonce, const Bytes& input) const {
  if (shape == PUDICA_SHAPE_ED25519) return sign_eddsa(d, nonce, input);
  const Number r = times_generator(nonce).first % order();
  Number s = (Number::from_big_endian(input) + r * d) * nonce.inverse(order()) % order();
  if (shape == PUDICA_SHAPE_SECP256K1 && order() < s * 2) s = order() - s;
  return r.big_endian(size()) + s.big_endian(size());
}

bool Curve::verifies(const Key& key, const Bytes& input, const Bytes& signature) const {
  if (signature.size() != 2 * size()) return false;
  if (shape == PUDICA_SHAPE_ED25519) return eddsa_verifies(key, input, signature);
  const Held<EC_KEY> public_key(EC_KEY_new(), EC_KEY_free);
  const Held<ECDSA_SIG> pair(ECDSA_SIG_new(), ECDSA_SIG_free);
  const auto [x, y] = point_of(key);
  const int half = static_cast<int>(size());
  ECDSA_SIG_set0(pair.get(), BN_bin2bn(unsigned_bytes(signature), half, nullptr),
                 BN_bin2bn(unsigned_bytes(signature) + half, half, nullptr));
  // OpenSSL takes a digest's leftmost bits.
  const int spare_bits = (8 * half) - BN_num_bits(order().get());
  const Bytes digest = (Number::from_big_endian(input) % order() * Number::power_of_two(spare_bits))
                           .big_endian(half);
  return EC_KEY_set_group(public_key.get(), group_of(shape)) == 1 &&
         EC_KEY_set_public_key_affine_coordinates(public_key.get(), x.get(), y.get()) == 1 &&
         ECDSA_do_verify(unsigned_bytes(digest), half, pair.get(), public_key.get()) == 1;
}

}  // namespace reference
