#include "shared/key_types/eddsa.h"

#include <openssl/evp.h>

#include <array>
#include <cstring>

#include "shared/base/text.h"
#include "shared/key_types/fields.h"
#include "shared/key_types/matching.h"

namespace pudica {
namespace {

constexpr const char* kEddsaNames[] = {"ED25519"};
constexpr size_t kPointSize = 32;
constexpr uint8_t kSignOfX = 0x80;  // in a point's last byte

std::optional<PublicKey> eddsa_public_key(const KeyType& type, std::string_view public_part) {
  std::string point(public_part.substr(kPointSize));
  if ((byte_data(public_part)[0] & 1) != 0) writable_data(point)[kPointSize - 1] |= kSignOfX;
  return PublicKey{.type = &type,
                   .type_name = std::string(type.name),
                   .bits = type.bits,
                   .der = key_info(type, point)};
}

// x^2 = (y^2 - 1) / (d y^2 + 1), where d = -121665 / 121666 and p = 2^255 - 19.
Result<Bignum> x_of_point(const Bignum& y, bool is_odd, BN_CTX* scratch) {
  const Bignum p(BN_new());
  const Bignum below(BN_new());
  const Bignum offset(BN_new());
  Bignum x(BN_new());
  const bool found =
      p && below && offset && x && BN_set_bit(p.get(), 255) == 1 && BN_sub_word(p.get(), 19) == 1 &&
      BN_sqr(x.get(), y.get(), scratch) == 1 && BN_copy(below.get(), x.get()) != nullptr &&
      BN_mul_word(below.get(), 121665) == 1 && BN_set_word(offset.get(), 121666) == 1 &&
      BN_mod_sub(below.get(), offset.get(), below.get(), p.get(), scratch) == 1 &&
      BN_mod_inverse(below.get(), below.get(), p.get(), scratch) != nullptr &&
      BN_sub_word(x.get(), 1) == 1 && BN_mul_word(x.get(), 121666) == 1 &&
      BN_mod_mul(x.get(), x.get(), below.get(), p.get(), scratch) == 1 &&
      BN_mod_sqrt(x.get(), x.get(), p.get(), scratch) != nullptr &&
      ((BN_is_odd(x.get()) == 1) == is_odd || BN_sub(x.get(), p.get(), x.get()) == 1);
  PUDICA_TRY(check_openssl(found, "decode a public key"));
  return x;
}

// The scalar is the first half of the seed's hash, with the bits that RFC 8032 fixes.
Result<> expand_seed(const EVP_PKEY* key, OSSL_LIB_CTX* library, uint8_t* scalar) {
  Secret seed(kPointSize);
  Secret hash(2 * kPointSize);
  size_t size = seed.size();
  if (EVP_PKEY_get_raw_private_key(key, seed.data(), &size) != 1) {
    return inconsistent_key("it lacks its private value");
  }
  PUDICA_TRY(check_openssl(
      EVP_Q_digest(library, "SHA512", nullptr, seed.data(), size, hash.data(), nullptr) == 1,
      "expand a key"));
  std::memcpy(scalar, hash.data(), kPointSize);
  scalar[0] &= 0xf8;
  scalar[kPointSize - 1] = (scalar[kPointSize - 1] & 0x3f) | 0x40;
  return {};
}

// A public key that does not belong to the seed fails the daemon's trial signature.
Result<PlainRecord> eddsa_record(const EVP_PKEY* key, std::span<const KeyType* const> types,
                                 OSSL_LIB_CTX* library, BN_CTX* scratch) {
  PlainRecord record = empty_record(*types[0]);
  PUDICA_TRY(expand_seed(key, library, record.private_part.data()));

  uint8_t* point = writable_data(record.public_part) + kPointSize;
  size_t size = kPointSize;
  PUDICA_TRY(check_openssl(EVP_PKEY_get_raw_public_key(key, point, &size) == 1, "read a key"));
  const bool is_odd = (point[kPointSize - 1] & kSignOfX) != 0;
  point[kPointSize - 1] &= ~kSignOfX;
  const Bignum y(BN_lebin2bn(point, kPointSize, nullptr));
  PUDICA_TRY(check_openssl(y != nullptr, "read a key"));
  const Bignum x = PUDICA_TRY(x_of_point(y, is_odd, scratch));
  PUDICA_TRY(put_field(x.get(), writable_data(record.public_part), kPointSize));
  return record;
}

// OpenSSL 3.0 knows only the pure scheme.
bool eddsa_verifies(const PublicKey& key, std::string_view input, std::string_view signature) {
  const std::string heading = eddsa_input("");
  if (!input.starts_with(heading)) return false;
  const std::string_view message = input.substr(heading.size());
  const Pkey parsed = parse_public_key(key.der);
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> context(EVP_MD_CTX_new());
  return parsed && context &&
         EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, parsed.get()) == 1 &&
         EVP_DigestVerify(context.get(), byte_data(signature), signature.size(), byte_data(message),
                          message.size()) == 1;
}

}  // namespace

std::string eddsa_input(std::string_view message, bool prehashed, std::string_view context) {
  const std::array heading{static_cast<char>(prehashed), static_cast<char>(context.size())};
  return cat(std::string_view(heading.data(), heading.size()), context, message);
}

constexpr Algorithm kEddsa{
    .name = "Ed25519",
    .openssl_names = kEddsaNames,
    .oid = "\x06\x03\x2b\x65\x70",
    .scheme = Scheme::kEddsa,
    .operation = PUDICA_EDDSA,
    .decrypts = false,
    .searches_primes = false,
    .public_key = eddsa_public_key,
    .to_record = eddsa_record,
    .generate = [](const KeyType&) { return Pkey(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519")); },
    .verifies = eddsa_verifies,
};

}  // namespace pudica
