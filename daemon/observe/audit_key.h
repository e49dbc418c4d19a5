// The P-256 key that signs the audit log's checkpoints.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "engine/engine.h"
#include "shared/base/result.h"
#include "store/store.h"

namespace pudica::observe {

// It is sealed like any other key, but stored as a setting, where no ID or label can name it. So a
// rotation reseals it and a backup holds it, and its public half lasts as long as the store.
// Safe to call from any thread but a signing worker. Both calls fail as SEALED while the store is.
class AuditKey {
 public:
  // Signer::run.
  using RunJob = std::function<Result<std::string>(pudica_operation, std::string_view key,
                                                   std::string_view input)>;

  AuditKey(store::Store& store, RunJob run_job);

  // A SubjectPublicKeyInfo in DER. The first call in a store's life makes the key.
  Result<std::string> public_key();

  // AuditLog's SignCheckpoint.
  Result<std::string> sign(std::string_view digest);

 private:
  Result<std::string> sealed_record();
  Result<std::string> load_or_create();

  store::Store& store_;
  const RunJob run_job_;
  std::mutex mutex_;
  std::string record_;
  std::string record_master_;  // the check value of the master key that seals `record_`
};

}  // namespace pudica::observe
