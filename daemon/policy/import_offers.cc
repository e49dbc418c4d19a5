#include "policy/import_offers.h"

#include "shared/base/text.h"
#include "signer/errors.h"

namespace pudica::policy {

Result<ImportOffer> ImportOffers::current() {
  const std::lock_guard lock(mutex_);
  const store::Summary summary = store_.summary();
  // Until then, the import key is whatever the disk says.
  if (!summary.unsealed) return sealed_error();
  if (offer_.public_key != summary.import_public_key) {
    std::string identity_key = PUDICA_TRY(identity_.public_key());
    std::string signature =
        PUDICA_TRY(identity_.sign(sha256(import_key_statement(summary.import_public_key))));
    offer_ = {summary.import_public_key, std::move(identity_key), std::move(signature),
              signer_.require(PUDICA_OPENS_BOUND_ENVELOPES).ok()};
  }
  return offer_;
}

}  // namespace pudica::policy
