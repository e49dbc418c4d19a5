// What the token knows about the keys of one CKA_KEY_TYPE. Each algorithm has a file, and a row in
// table.cc. Its curves or sizes are the rows that it has in shared/key_types.
#pragma once

#include <optional>
#include <span>

#include "pkcs11/token/mechanism.h"
#include "pkcs11/token/template.h"
#include "shared/key_types/table.h"

namespace pudica::pkcs11 {

struct KeyAlgorithm {
  // The algorithm's rows in shared/key_types.
  [[nodiscard]] std::vector<const KeyType*> types() const {
    std::vector<const KeyType*> rows;
    for (const KeyType& type : key_types()) {
      if (&type.algorithm == &shared) rows.push_back(&type);
    }
    return rows;
  }

  const Algorithm& shared;
  CK_KEY_TYPE key_type;
  CK_MECHANISM_TYPE generator;
  std::span<const Mechanism> mechanisms;  // All but the generator.
  CK_FLAGS mechanism_flags = 0;           // What each reports beside its functions.
  size_t least_reported_bits = SIZE_MAX;  // If that is below the size of every type.
  std::span<const CK_ATTRIBUTE_TYPE> secret_attributes;

  // `key` is the bit string of a SubjectPublicKeyInfo. nullopt if it is malformed.
  std::optional<ParsedKey> (*parse)(const KeyType& type, std::string_view key);
  // What the templates of C_GenerateKeyPair ask for.
  Result<const KeyType*> (*type_to_generate)(const Template& attributes);
  // The key whose numbers are in a template for C_CreateObject.
  Result<Pkey> (*from_template)(const Template& attributes, bool is_private);
};

}  // namespace pudica::pkcs11
