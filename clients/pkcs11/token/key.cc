#include "pkcs11/token/key.h"

#include <algorithm>

#include "pkcs11/token/der_reader.h"
#include "pkcs11/token/table.h"
#include "shared/base/text.h"
#include "shared/key_types/table.h"

namespace pudica::pkcs11 {

bool Key::can(CK_FLAGS functions) const {
  return std::ranges::any_of(algorithm.mechanisms, [&](const Mechanism& mechanism) {
    return allows(record, mechanism, functions);
  });
}

Result<std::shared_ptr<const Key>> make_key(KeyRecord record) {
  const auto malformed = [&] {
    return Error{Category::kInternal, "BAD_ANSWER", cat("cannot parse key ", quote(record.id))};
  };
  const std::vector<DerElement> info = members_of(record.public_key);
  if (info.size() != 2 || info[1].content.empty()) return malformed();
  const std::vector<DerElement> identifier = elements_of(info[0].content);
  if (identifier.empty()) return malformed();

  const std::string_view oid = identifier[0].whole;
  const KeyType* type = key_type_of_identifier(oid, info[0].content.substr(oid.size()));
  const KeyAlgorithm* algorithm = type != nullptr ? algorithm_of(*type) : nullptr;
  if (algorithm == nullptr) {
    return Error{Category::kInternal, std::string(kUnknownKeyType),
                 cat("key ", quote(record.id), " has the type ", quote(record.type),
                     ", which this module does not know; upgrade it")};
  }
  // The key follows the count of unused bits.
  std::optional<ParsedKey> parsed = algorithm->parse(*type, info[1].content.substr(1));
  if (!parsed) return malformed();
  return std::make_shared<const Key>(std::move(record), *algorithm, *std::move(parsed));
}

}  // namespace pudica::pkcs11
