#include "shared/key_types/table.h"

#include <algorithm>

#include "module/uapi.h"
#include "shared/base/text.h"
#include "shared/key_types/ecdsa.h"
#include "shared/key_types/eddsa.h"
#include "shared/key_types/fields.h"
#include "shared/key_types/rsa.h"

namespace pudica {
namespace {

using namespace std::literals;

constexpr auto kNullParameters = "\x05\x00"sv;

// RSA's types ascend by size.
// clang-format off
constexpr KeyType kKeyTypes[] = {
    {.name = "rsa-2048", .algorithm = kRsa, .shape = PUDICA_SHAPE_RSA_2048, .bits = 2048,
     .parameters = kNullParameters, .cost = 400us},
    {.name = "rsa-3072", .algorithm = kRsa, .shape = PUDICA_SHAPE_RSA_3072, .bits = 3072,
     .parameters = kNullParameters, .cost = 1200us},
    {.name = "rsa-4096", .algorithm = kRsa, .shape = PUDICA_SHAPE_RSA_4096, .bits = 4096,
     .parameters = kNullParameters, .cost = 2500us},
    {.name = "p256", .algorithm = kEcdsa, .shape = PUDICA_SHAPE_P256, .bits = 256,
     .parameters = "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"sv, .curve = "P-256", .cost = 40us},
    {.name = "p384", .algorithm = kEcdsa, .shape = PUDICA_SHAPE_P384, .bits = 384,
     .parameters = "\x06\x05\x2b\x81\x04\x00\x22"sv, .curve = "P-384",
     .certificate_hash = Hash::kSha384, .cost = 150us},
    {.name = "p521", .algorithm = kEcdsa, .shape = PUDICA_SHAPE_P521, .bits = 521,
     .parameters = "\x06\x05\x2b\x81\x04\x00\x23"sv, .curve = "P-521",
     .certificate_hash = Hash::kSha512, .needs = PUDICA_KNOWS_MORE_CURVES, .cost = 200us},
    {.name = "secp256k1", .algorithm = kEcdsa, .shape = PUDICA_SHAPE_SECP256K1, .bits = 256,
     .parameters = "\x06\x05\x2b\x81\x04\x00\x0a"sv, .curve = "secp256k1",
     .needs = PUDICA_KNOWS_MORE_CURVES, .cost = 40us},
    {.name = "ed25519", .algorithm = kEddsa, .shape = PUDICA_SHAPE_ED25519, .bits = 256,
     .parameters = "", .curve = "Ed25519",
     .certificate_hash = Hash::kNone, .needs = PUDICA_KNOWS_MORE_CURVES, .cost = 40us},
};
// clang-format on

template <typename Predicate>
const KeyType* find_key_type(Predicate matches) {
  const KeyType* found = std::ranges::find_if(kKeyTypes, matches);
  return found != std::end(kKeyTypes) ? found : nullptr;
}

}  // namespace

std::span<const KeyType> key_types() { return kKeyTypes; }

std::vector<std::string> key_type_names() {
  std::vector<std::string> names;
  for (const KeyType& type : kKeyTypes) names.emplace_back(type.name);
  return names;
}

Result<const KeyType*> key_type_named(std::string_view name) {
  if (const KeyType* type = find_key_type([&](const KeyType& row) { return row.name == name; })) {
    return type;
  }
  return Error{Category::kInvalidArgument, "BAD_KEY_TYPE",
               cat(quote(name), " is no key type; use ", alternatives(key_type_names()))};
}

const KeyType* key_type_of_record(std::string_view record) {
  if (record.size() < sizeof(pudica_record_header)) return nullptr;
  const uint8_t shape = byte_data(record)[offsetof(pudica_record_header, shape)];
  return find_key_type([&](const KeyType& row) { return row.shape == shape; });
}

const KeyType* key_type_of_identifier(std::string_view oid, std::string_view parameters) {
  return find_key_type(
      [&](const KeyType& row) { return row.algorithm.oid == oid && row.parameters == parameters; });
}

Result<const KeyType*> key_type_of_public_key(std::string_view key_info) {
  constexpr size_t kLongestHeader = 4;
  const auto begins_key = [&](const KeyType& row) {
    return key_info.find(algorithm_identifier(row)) <= kLongestHeader;
  };
  if (const KeyType* type = find_key_type(begins_key)) return type;
  return unsupported_key("the key is of a type that this program does not know; upgrade it");
}

Result<PublicKey> public_key_of_record(std::string_view record) {
  const KeyType* type = key_type_of_record(record);
  const pudica_record_layout layout = pudica_record_layout_of(type != nullptr ? type->shape : 0);
  if (type != nullptr && layout.size == record.size()) {
    std::optional<PublicKey> key = type->algorithm.public_key(
        *type, record.substr(layout.public_offset, layout.private_offset - layout.public_offset));
    if (key) return *std::move(key);
  }
  return Error{Category::kDataLoss, "KEY_DAMAGED",
               "the key's sealed record is not authentic; restore it from a backup"};
}

Error not_offered(std::string_view aspect, std::string_view name) {
  std::vector<std::string> offered;
  for (const KeyType& type : kKeyTypes) {
    const std::string_view title = type.curve != nullptr ? type.curve : type.algorithm.name;
    if (offered.empty() || offered.back() != title) offered.emplace_back(title);
  }
  return unsupported_key(cat("the key's ", aspect, " (", name,
                             ") is not supported, and a key cannot be converted to another; ",
                             "make an ", alternatives(offered), " key"));
}

Result<PlainRecord> to_record(const EVP_PKEY* key, OSSL_LIB_CTX* library) {
  const auto names_key = [key](const char* name) { return EVP_PKEY_is_a(key, name) == 1; };
  std::vector<const KeyType*> candidates;
  for (const KeyType& type : kKeyTypes) {
    if (std::ranges::any_of(type.algorithm.openssl_names, names_key)) candidates.push_back(&type);
  }
  if (candidates.empty()) {
    const char* name = EVP_PKEY_get0_type_name(key);
    return not_offered("algorithm", name != nullptr ? name : "unknown");
  }
  const BignumContext scratch(BN_CTX_secure_new_ex(library));
  PUDICA_TRY(check_openssl(scratch != nullptr, "check a key"));
  return candidates[0]->algorithm.to_record(key, candidates, library, scratch.get());
}

Result<Pkey> generate_key(std::string_view type_name) {
  const KeyType& type = *PUDICA_TRY(key_type_named(type_name));
  Pkey key = type.algorithm.generate(type);
  PUDICA_TRY(check_openssl(key != nullptr, "generate a key"));
  return key;
}

}  // namespace pudica
