#include "pkcs11/token/table.h"

#include <algorithm>
#include <array>

#include "pkcs11/token/ecdsa.h"
#include "pkcs11/token/eddsa.h"
#include "pkcs11/token/hashes.h"
#include "pkcs11/token/rsa.h"
#include "shared/base/text.h"

namespace pudica::pkcs11 {
namespace {

constexpr std::array kAlgorithms = {&kRsaKeys, &kEcdsaKeys, &kEddsaKeys};

// For digests and generators, which take no parameters and no key.
constexpr MechanismFamily kKeyless;

std::vector<OfferedMechanism> list_mechanisms() {
  std::vector<OfferedMechanism> list;
  for (const KeyAlgorithm* algorithm : kAlgorithms) {
    for (const Mechanism& mechanism : algorithm->mechanisms) list.push_back({mechanism, algorithm});
  }
  for (const HashNames& names : kHashes) {
    list.push_back({{names.mechanism, CKF_DIGEST, &kKeyless, names.hash}});
  }
  for (const KeyAlgorithm* algorithm : kAlgorithms) {
    list.push_back({{algorithm->generator, CKF_GENERATE_KEY_PAIR, &kKeyless}, algorithm});
  }
  return list;
}

}  // namespace

const KeyAlgorithm* algorithm_of(const KeyType& type) {
  for (const KeyAlgorithm* algorithm : kAlgorithms) {
    if (&algorithm->shared == &type.algorithm) return algorithm;
  }
  return nullptr;
}

Result<const KeyAlgorithm*> algorithm_in(const Template& attributes) {
  const CK_KEY_TYPE key_type = PUDICA_TRY(required_number(attributes, CKA_KEY_TYPE));
  std::vector<std::string> offered;
  for (const KeyAlgorithm* algorithm : kAlgorithms) {
    if (algorithm->key_type == key_type) return algorithm;
    offered.emplace_back(algorithm->shared.name);
  }
  return failure(CKR_ATTRIBUTE_VALUE_INVALID, cat("CKA_KEY_TYPE ", in_hex(key_type),
                                                  " is not offered; use ", alternatives(offered)));
}

CK_MECHANISM_INFO OfferedMechanism::info() const {
  if (algorithm == nullptr) return {0, 0, functions};
  SizeRange bits{algorithm->least_reported_bits, 0};
  for (const KeyType* row : algorithm->types()) {
    bits = {std::min(bits.least, row->bits), std::max(bits.most, row->bits)};
  }
  // An imported key may be smaller than any new one.
  const size_t weakest = algorithm->shared.least_weak_bits;
  if (weakest != 0 && type != algorithm->generator) bits.least = weakest;
  return {bits.least, bits.most, functions | algorithm->mechanism_flags};
}

std::span<const OfferedMechanism> all_mechanisms() {
  // Never destroyed, because hosts call the module from their own exit handlers.
  static const auto* const list = new std::vector(list_mechanisms());
  return *list;
}

Result<const OfferedMechanism*> find_mechanism(CK_MECHANISM_TYPE type, CK_FLAGS functions) {
  for (const OfferedMechanism& mechanism : all_mechanisms()) {
    if (mechanism.type != type) continue;
    if ((mechanism.functions & functions) != 0) return &mechanism;
    if (functions == CKF_DECRYPT && !mechanism.family->why_no_decryption.empty()) {
      return failure(CKR_MECHANISM_INVALID, std::string(mechanism.family->why_no_decryption));
    }
  }
  return failure(CKR_MECHANISM_INVALID,
                 cat("mechanism ", in_hex(type), " is not offered for this function"));
}

}  // namespace pudica::pkcs11
