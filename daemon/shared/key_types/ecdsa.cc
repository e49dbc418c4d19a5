#include "shared/key_types/ecdsa.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>

#include <array>
#include <vector>

#include "shared/base/text.h"
#include "shared/key_types/der.h"
#include "shared/key_types/fields.h"
#include "shared/key_types/matching.h"

namespace pudica {
namespace {

constexpr const char* kEcNames[] = {"EC"};

std::optional<PublicKey> ec_public_key(const KeyType& type, std::string_view public_part) {
  PublicKey key{.type = &type, .type_name = std::string(type.name), .bits = type.bits};
  const auto [x, y] = public_numbers(public_part);
  const size_t spare = x.size() - key.bytes();  // A record's fields are whole AES blocks.
  key.der = key_info(type, cat("\x04", x.substr(spare), y.substr(spare)));
  return key;
}

int nid_of_curve(const KeyType& type) {
  const uint8_t* cursor = byte_data(type.parameters);
  const Owned<ASN1_OBJECT, ASN1_OBJECT_free> oid(
      d2i_ASN1_OBJECT(nullptr, &cursor, std::ssize(type.parameters)));
  return OBJ_obj2nid(oid.get());
}

Result<const KeyType*> type_by_curve(const EVP_PKEY* key, std::span<const KeyType* const> types) {
  std::array<char, 64> name{};
  const bool named = EVP_PKEY_get_group_name(key, name.data(), name.size(), nullptr) == 1;
  std::vector<std::string> offered;
  for (const KeyType* type : types) {
    if (named && OBJ_sn2nid(name.data()) == nid_of_curve(*type)) return type;
    offered.emplace_back(type->curve);
  }
  return unsupported_key(cat("the key's curve (", named ? name.data() : "a custom one",
                             ") is not supported, and a key cannot be converted to another; ",
                             "make a ", alternatives(offered), " key"));
}

Result<PlainRecord> ec_record(const EVP_PKEY* key, std::span<const KeyType* const> types,
                              OSSL_LIB_CTX* library, BN_CTX* scratch) {
  const KeyType& type = *PUDICA_TRY(type_by_curve(key, types));
  const Owned<EC_GROUP, EC_GROUP_free> group(
      EC_GROUP_new_by_curve_name_ex(library, nullptr, nid_of_curve(type)));
  PUDICA_TRY(check_openssl(group != nullptr, "load a curve"));
  const Bignum d = number_in(key, OSSL_PKEY_PARAM_PRIV_KEY);
  if (!d || BN_is_zero(d.get()) == 1 || BN_cmp(d.get(), EC_GROUP_get0_order(group.get())) >= 0) {
    return inconsistent_key("its private value is out of range");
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
    return inconsistent_key("its public point does not belong to its private value");
  }

  PlainRecord record = empty_record(type);
  const size_t size = record.private_part.size();
  PUDICA_TRY(put_field(x.get(), writable_data(record.public_part), size));
  PUDICA_TRY(put_field(y.get(), writable_data(record.public_part) + size, size));
  PUDICA_TRY(put_field(d.get(), record.private_part.data(), size));
  return record;
}

// Of the first byte of a number on this curve.
unsigned spare_bits(const PublicKey& key) { return (8 * key.bytes()) - key.bits; }

// The converse of ecdsa_input.
std::string digest_for(const PublicKey& key, std::string_view input) {
  std::string digest(input.size(), '\0');
  for (size_t i = 0; i < input.size(); ++i) {
    const unsigned next = i + 1 < input.size() ? byte_data(input)[i + 1] : 0;
    digest[i] = static_cast<char>((byte_data(input)[i] << 8 | next) << spare_bits(key) >> 8);
  }
  return digest;
}

bool ecdsa_verifies(const PublicKey& key, std::string_view input, std::string_view r_and_s) {
  const std::string digest = digest_for(key, input);
  const Pkey parsed = parse_public_key(key.der);
  const PkeyContext context(parsed ? EVP_PKEY_CTX_new(parsed.get(), nullptr) : nullptr);
  const std::string signature = der::ecdsa_signature(std::string(r_and_s));
  return context && EVP_PKEY_verify_init(context.get()) == 1 &&
         EVP_PKEY_verify(context.get(), byte_data(signature), signature.size(), byte_data(digest),
                         digest.size()) == 1;
}

}  // namespace

std::string ecdsa_input(const PublicKey& key, std::string_view digest) {
  const size_t size = key.bytes();
  std::string input;
  input.reserve((2 * size) + der::kEcdsaFraming);  // The signature takes its place.
  input.assign(size - std::min(size, digest.size()), '\0').append(digest.substr(0, size));
  if (digest.size() < size || spare_bits(key) == 0) return input;
  for (size_t i = 0; i < size; ++i) {
    const unsigned previous = i > 0 ? byte_data(digest)[i - 1] : 0;
    input[i] = static_cast<char>((previous << 8 | byte_data(digest)[i]) >> spare_bits(key));
  }
  return input;
}

constexpr Algorithm kEcdsa{
    .name = "EC",
    .openssl_names = kEcNames,
    .oid = "\x06\x07\x2a\x86\x48\xce\x3d\x02\x01",
    .scheme = Scheme::kEcdsa,
    .operation = PUDICA_ECDSA,
    .decrypts = false,
    .searches_primes = false,
    .public_key = ec_public_key,
    .to_record = ec_record,
    .generate = [](const KeyType& type) { return Pkey(EVP_EC_gen(type.curve)); },
    .verifies = ecdsa_verifies,
};

}  // namespace pudica
