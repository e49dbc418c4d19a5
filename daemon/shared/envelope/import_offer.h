// An import key as a daemon hands it out, with the store's word for it.
//
// Whoever has read the listener's TLS key can pose as the daemon. They cannot sign as the store's
// identity key, which is born in the engine and lasts through rotations and restores.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "shared/base/result.h"

namespace pudica {

// The fields of pudica.v1.GetImportKeyResponse.
struct ImportOffer {
  std::string public_key;
  std::string identity_key;
  std::string identity_signature;
  bool takes_bound_envelopes = false;
};

// What the identity key signs. No statement of the audit log, which it signs too, begins like this.
std::string import_key_statement(std::string_view import_public_key);

// Fails unless the store whose identity key has the SHA-256 `pinned` has signed the import key. An
// empty pin takes any offer.
Result<> check_offer(const ImportOffer& offer, std::string_view pinned);

// For a writer that will not do with an envelope that any ID can take.
Result<> check_takes_bound_envelopes(const ImportOffer& offer);

}  // namespace pudica
