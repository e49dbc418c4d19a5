#include "shared/key_types/rsa.h"

#include <openssl/core_names.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <bit>

#include "shared/base/text.h"
#include "shared/key_types/der.h"
#include "shared/key_types/fields.h"

namespace pudica {
namespace {

constexpr int kMinRsaBits = 1024;
constexpr int kMaxRsaBits = 4096;
constexpr const char* kRsaNames[] = {"RSA", "RSA-PSS"};

std::optional<PublicKey> rsa_public_key(const KeyType& type, std::string_view public_part) {
  const auto [n, e] = public_numbers(public_part);
  PublicKey key{.type = &type,
                .modulus = std::string(der::without_leading_zeros(n)),
                .exponent = std::string(der::without_leading_zeros(e))};
  if (key.modulus.empty()) return std::nullopt;
  key.bits = 8 * key.modulus.size() - std::countl_zero(byte_data(key.modulus)[0]);
  key.type_name = cat("rsa-", key.bits);
  key.der = key_info(type, der::sequence(der::integer(n) + der::integer(e)));
  return key;
}

struct RsaKey {
  Bignum n, e, d, p, q, dp, dq, qinv;
};

// Whether a * b = 1 (mod modulus).
bool are_inverse(const Bignum& a, const Bignum& b, const Bignum& modulus, BN_CTX* scratch) {
  const Bignum product(BN_secure_new());
  return product && BN_mod_mul(product.get(), a.get(), b.get(), modulus.get(), scratch) == 1 &&
         BN_is_one(product.get()) == 1;
}

Result<> check_half(const RsaKey& key, const Bignum& prime, const Bignum& exponent,
                    BN_CTX* scratch) {
  if (BN_is_odd(prime.get()) != 1 || BN_check_prime(prime.get(), scratch, nullptr) != 1) {
    return inconsistent_key("one of its factors is not an odd prime");
  }
  const Bignum order(BN_dup(prime.get()));
  PUDICA_TRY(check_openssl(order && BN_sub_word(order.get(), 1) == 1, "check a key"));
  if (BN_cmp(exponent.get(), prime.get()) >= 0 || !are_inverse(key.e, key.d, order, scratch) ||
      !are_inverse(key.e, exponent, order, scratch)) {
    return inconsistent_key("its private exponents do not match its public one");
  }
  return {};
}

// Cheap checks come first, so that no time goes into huge numbers.
Result<> check_rsa(const RsaKey& key, BN_CTX* scratch) {
  if (!key.n || !key.e || !key.d || !key.p || !key.q || !key.dp || !key.dq || !key.qinv) {
    return inconsistent_key("it lacks its primes or their CRT values");
  }
  const int bits = BN_num_bits(key.n.get());
  if (bits < kMinRsaBits || bits > kMaxRsaBits) {
    return unsupported_key(cat("the RSA key has ", bits,
                               " bits; Pudica takes 2048 to 4096 (from 1024 ",
                               "with allow_weak_keys), so make a new key"));
  }
  const Bignum product(BN_new());
  if (!product || BN_mul(product.get(), key.p.get(), key.q.get(), scratch) != 1 ||
      BN_cmp(product.get(), key.n.get()) != 0) {
    return inconsistent_key("its modulus is not the product of its primes");
  }
  const int prime_bits = std::max(BN_num_bits(key.p.get()), BN_num_bits(key.q.get()));
  if (prime_bits > PUDICA_FIELD_MAX * 8) {
    return unsupported_key(cat("the RSA key has a prime of ", prime_bits,
                               " bits; Pudica takes at most 2048, so make a new key"));
  }
  if (BN_is_one(key.e.get()) == 1 || BN_cmp(key.e.get(), key.n.get()) >= 0) {
    return inconsistent_key("its public exponent is out of range");
  }
  if (BN_cmp(key.qinv.get(), key.p.get()) >= 0 || !are_inverse(key.q, key.qinv, key.p, scratch)) {
    return inconsistent_key("its CRT coefficient does not match its primes");
  }
  PUDICA_TRY(check_half(key, key.p, key.dp, scratch));
  return check_half(key, key.q, key.dq, scratch);
}

// 2^(24 * field_size) mod prime.
Result<Bignum> montgomery_helper(const Bignum& prime, size_t field_size, BN_CTX* scratch) {
  const Bignum power(BN_new());
  Bignum helper(BN_secure_new());
  PUDICA_TRY(check_openssl(power && helper &&
                               BN_set_bit(power.get(), static_cast<int>(24 * field_size)) == 1 &&
                               BN_nnmod(helper.get(), power.get(), prime.get(), scratch) == 1,
                           "reduce a number"));
  return helper;
}

Result<PlainRecord> rsa_record(const EVP_PKEY* pkey, std::span<const KeyType* const> types,
                               OSSL_LIB_CTX* /*library*/, BN_CTX* scratch) {
  if (number_in(pkey, OSSL_PKEY_PARAM_RSA_FACTOR3)) {
    return unsupported_key(
        "the RSA key is multi-prime; Pudica takes two-prime keys only, so make a new key");
  }
  const RsaKey key{number_in(pkey, OSSL_PKEY_PARAM_RSA_N),
                   number_in(pkey, OSSL_PKEY_PARAM_RSA_E),
                   number_in(pkey, OSSL_PKEY_PARAM_RSA_D),
                   number_in(pkey, OSSL_PKEY_PARAM_RSA_FACTOR1),
                   number_in(pkey, OSSL_PKEY_PARAM_RSA_FACTOR2),
                   number_in(pkey, OSSL_PKEY_PARAM_RSA_EXPONENT1),
                   number_in(pkey, OSSL_PKEY_PARAM_RSA_EXPONENT2),
                   number_in(pkey, OSSL_PKEY_PARAM_RSA_COEFFICIENT1)};
  PUDICA_TRY(check_rsa(key, scratch));

  const size_t needed = std::max(BN_num_bytes(key.p.get()), BN_num_bytes(key.q.get()));
  const auto field_size = [](const KeyType* type) {
    return pudica_record_layout_of(type->shape).field_size;
  };
  const auto smallest = std::ranges::lower_bound(types, needed, {}, field_size);
  if (smallest == types.end()) return unsupported_key("the RSA key's primes are too long");
  const size_t size = field_size(*smallest);
  const Bignum hp = PUDICA_TRY(montgomery_helper(key.p, size, scratch));
  const Bignum hq = PUDICA_TRY(montgomery_helper(key.q, size, scratch));

  PlainRecord record = empty_record(**smallest);
  PUDICA_TRY(put_field(key.n.get(), writable_data(record.public_part), 2 * size));
  PUDICA_TRY(put_field(key.e.get(), writable_data(record.public_part) + 2 * size, 2 * size));
  uint8_t* field = record.private_part.data();
  for (const Bignum* number : {&key.p, &key.q, &key.dp, &key.dq, &hp, &hq, &key.qinv}) {
    PUDICA_TRY(put_field(number->get(), field, size));
    field += size;
  }
  return record;
}

// By hand, because OpenSSL's RSA refuses large exponents.
bool rsa_verifies(const PublicKey& key, std::string_view message, std::string_view signature) {
  const auto number = [](std::string_view big_endian) {
    return Bignum(BN_bin2bn(byte_data(big_endian), static_cast<int>(big_endian.size()), nullptr));
  };
  const BignumContext context(BN_CTX_new());
  const Bignum result(BN_new());
  const Bignum exponent = number(key.exponent);
  return BN_is_one(exponent.get()) == 0 &&
         BN_mod_exp(result.get(), number(signature).get(), exponent.get(),
                    number(key.modulus).get(), context.get()) == 1 &&
         BN_cmp(result.get(), number(message).get()) == 0;
}

}  // namespace

constexpr Algorithm kRsa{
    .name = "RSA",
    .openssl_names = kRsaNames,
    .oid = "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01",
    .scheme = Scheme::kRsa,
    .operation = PUDICA_RSA,
    .decrypts = true,
    .searches_primes = true,
    .least_bits = 2048,
    .least_weak_bits = kMinRsaBits,
    .public_key = rsa_public_key,
    .to_record = rsa_record,
    .generate = [](const KeyType& type) { return Pkey(EVP_RSA_gen(type.bits)); },
    .verifies = rsa_verifies,
};

}  // namespace pudica
