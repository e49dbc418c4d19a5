// Has the store's identity key sign its import key, for clients that have pinned the store.
#pragma once

#include <mutex>

#include "observe/audit_key.h"
#include "shared/envelope/import_offer.h"
#include "signer/signer.h"
#include "store/store.h"

namespace pudica::policy {

// Safe to call from any thread but a signing worker.
class ImportOffers {
 public:
  ImportOffers(store::Store& store, Signer& signer, observe::AuditKey& identity)
      : store_(store), signer_(signer), identity_(identity) {}

  // It signs once for each import key, however often it is asked.
  Result<ImportOffer> current();

 private:
  store::Store& store_;
  Signer& signer_;
  observe::AuditKey& identity_;
  std::mutex mutex_;
  ImportOffer offer_;
};

}  // namespace pudica::policy
