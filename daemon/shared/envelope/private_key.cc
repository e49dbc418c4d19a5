#include "shared/envelope/private_key.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/rsa.h>

#include <algorithm>
#include <array>

#include "shared/base/text.h"

namespace pudica {
namespace {

Error unsupported(std::string_view what) {
  return {Category::kInvalidArgument, "UNSUPPORTED_KEY", std::string(what)};
}

Error inconsistent(std::string_view flaw) {
  return {Category::kInvalidArgument, "INCONSISTENT_KEY",
          cat("the key is inconsistent: ", flaw, "; get an undamaged copy")};
}

// Null if the key has no such number.
Bignum number_in(const EVP_PKEY* key, const char* name) {
  BIGNUM* number = nullptr;
  if (EVP_PKEY_get_bn_param(key, name, &number) == 1) BN_set_flags(number, BN_FLG_CONSTTIME);
  return Bignum(number);
}

Result<> put(const BIGNUM* number, uint8_t* field, size_t size) {
  return check_openssl(BN_bn2lebinpad(number, field, static_cast<int>(size)) >= 0,
                       "write a number");
}

PlainRecord empty_record(pudica_shape shape) {
  const pudica_record_layout layout = pudica_record_layout_of(shape);
  return {shape, std::string(layout.private_offset - layout.public_offset, '\0'),
          Secret(layout.tag_offset - layout.private_offset)};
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
    return inconsistent("one of its factors is not an odd prime");
  }
  const Bignum order(BN_dup(prime.get()));
  PUDICA_TRY(check_openssl(order && BN_sub_word(order.get(), 1) == 1, "check a key"));
  if (BN_cmp(exponent.get(), prime.get()) >= 0 || !are_inverse(key.e, key.d, order, scratch) ||
      !are_inverse(key.e, exponent, order, scratch)) {
    return inconsistent("its private exponents do not match its public one");
  }
  return {};
}

// Cheap checks come first, so that no time goes into huge numbers.
Result<> check_rsa(const RsaKey& key, BN_CTX* scratch) {
  if (!key.n || !key.e || !key.d || !key.p || !key.q || !key.dp || !key.dq || !key.qinv) {
    return inconsistent("it lacks its primes or their CRT values");
  }
  const int bits = BN_num_bits(key.n.get());
  if (bits < kMinRsaBits || bits > kMaxRsaBits) {
    return unsupported(cat("the RSA key has ", bits, " bits; Pudica takes 2048 to 4096 (from 1024 ",
                           "with allow_weak_keys), so make a new key"));
  }
  const Bignum product(BN_new());
  if (!product || BN_mul(product.get(), key.p.get(), key.q.get(), scratch) != 1 ||
      BN_cmp(product.get(), key.n.get()) != 0) {
    return inconsistent("its modulus is not the product of its primes");
  }
  const int prime_bits = std::max(BN_num_bits(key.p.get()), BN_num_bits(key.q.get()));
  if (prime_bits > PUDICA_FIELD_MAX * 8) {
    return unsupported(cat("the RSA key has a prime of ", prime_bits,
                           " bits; Pudica takes at most 2048, so make a new key"));
  }
  if (BN_is_one(key.e.get()) == 1 || BN_cmp(key.e.get(), key.n.get()) >= 0) {
    return inconsistent("its public exponent is out of range");
  }
  if (BN_cmp(key.qinv.get(), key.p.get()) >= 0 || !are_inverse(key.q, key.qinv, key.p, scratch)) {
    return inconsistent("its CRT coefficient does not match its primes");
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

Result<PlainRecord> rsa_record(const EVP_PKEY* pkey, BN_CTX* scratch) {
  if (number_in(pkey, OSSL_PKEY_PARAM_RSA_FACTOR3)) {
    return unsupported(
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
  pudica_shape shape = PUDICA_SHAPE_RSA_4096;
  for (const pudica_shape smaller : {PUDICA_SHAPE_RSA_3072, PUDICA_SHAPE_RSA_2048}) {
    if (pudica_record_layout_of(smaller).field_size >= needed) shape = smaller;
  }
  const size_t size = pudica_record_layout_of(shape).field_size;
  const Bignum hp = PUDICA_TRY(montgomery_helper(key.p, size, scratch));
  const Bignum hq = PUDICA_TRY(montgomery_helper(key.q, size, scratch));

  PlainRecord record = empty_record(shape);
  PUDICA_TRY(put(key.n.get(), writable_data(record.public_part), 2 * size));
  PUDICA_TRY(put(key.e.get(), writable_data(record.public_part) + 2 * size, 2 * size));
  uint8_t* field = record.private_part.data();
  for (const Bignum* number : {&key.p, &key.q, &key.dp, &key.dq, &hp, &hq, &key.qinv}) {
    PUDICA_TRY(put(number->get(), field, size));
    field += size;
  }
  return record;
}

Result<PlainRecord> ec_record(const EVP_PKEY* key, OSSL_LIB_CTX* library, BN_CTX* scratch) {
  std::array<char, 64> name{};
  const bool named = EVP_PKEY_get_group_name(key, name.data(), name.size(), nullptr) == 1;
  const int curve = named ? OBJ_sn2nid(name.data()) : NID_undef;
  if (curve != NID_X9_62_prime256v1 && curve != NID_secp384r1) {
    return unsupported(cat("the key's curve (", named ? name.data() : "a custom one",
                           ") is not supported, and a key cannot be converted to another; ",
                           "make a P-256 or P-384 key"));
  }
  const Owned<EC_GROUP, EC_GROUP_free> group(
      EC_GROUP_new_by_curve_name_ex(library, nullptr, curve));
  PUDICA_TRY(check_openssl(group != nullptr, "load a curve"));
  const Bignum d = number_in(key, OSSL_PKEY_PARAM_PRIV_KEY);
  if (!d || BN_is_zero(d.get()) == 1 || BN_cmp(d.get(), EC_GROUP_get0_order(group.get())) >= 0) {
    return inconsistent("its private value is out of range");
  }

  const Owned<EC_POINT, EC_POINT_free> point(EC_POINT_new(group.get()));
  const Bignum x(BN_new());
  const Bignum y(BN_new());
  PUDICA_TRY(check_openssl(
      point && x && y &&
          EC_POINT_mul(group.get(), point.get(), d.get(), nullptr, nullptr, scratch) == 1 &&
          EC_POINT_get_affine_coordinates(group.get(), point.get(), x.get(), y.get(), scratch) == 1,
      "compute a public key"));
  const Bignum stated_x = number_in(key, OSSL_PKEY_PARAM_EC_PUB_X);
  const Bignum stated_y = number_in(key, OSSL_PKEY_PARAM_EC_PUB_Y);
  if (stated_x && stated_y &&
      (BN_cmp(x.get(), stated_x.get()) != 0 || BN_cmp(y.get(), stated_y.get()) != 0)) {
    return inconsistent("its public point does not belong to its private value");
  }

  PlainRecord record = empty_record(curve == NID_secp384r1 ? PUDICA_SHAPE_P384 : PUDICA_SHAPE_P256);
  const size_t size = record.private_part.size();
  PUDICA_TRY(put(x.get(), writable_data(record.public_part), size));
  PUDICA_TRY(put(y.get(), writable_data(record.public_part) + size, size));
  PUDICA_TRY(put(d.get(), record.private_part.data(), size));
  return record;
}

}  // namespace

Result<PlainRecord> to_record(const EVP_PKEY* key, OSSL_LIB_CTX* library) {
  const BignumContext scratch(BN_CTX_secure_new_ex(library));
  PUDICA_TRY(check_openssl(scratch != nullptr, "check a key"));
  if (EVP_PKEY_is_a(key, "RSA") == 1 || EVP_PKEY_is_a(key, "RSA-PSS") == 1) {
    return rsa_record(key, scratch.get());
  }
  if (EVP_PKEY_is_a(key, "EC") == 1) return ec_record(key, library, scratch.get());
  const char* type = EVP_PKEY_get0_type_name(key);
  return unsupported(cat("the key's algorithm (", type != nullptr ? type : "unknown",
                         ") is not supported, and a key cannot be converted to another; ",
                         "make an RSA, P-256 or P-384 key"));
}

Result<Pkey> generate_key(std::string_view type) {
  Pkey key;
  if (type == "p256" || type == "p384") {
    key.reset(EVP_EC_gen(type == "p256" ? "P-256" : "P-384"));
  } else if (type == "rsa-2048" || type == "rsa-3072" || type == "rsa-4096") {
    key.reset(EVP_RSA_gen(parse_number(type.substr(4)).value_or(0)));
  } else {
    return unsupported(cat("cannot generate a key of type ", quote(type),
                           "; choose rsa-2048, rsa-3072, rsa-4096, p256 or p384"));
  }
  PUDICA_TRY(check_openssl(key != nullptr, "generate a key"));
  return key;
}

}  // namespace pudica
