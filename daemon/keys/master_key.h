// The life of the master key, as far as the daemon takes part: it never sees the key itself.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "common/result.h"
#include "signer/helper.h"
#include "store/store.h"

namespace pudica::keys {

// Something that was done to the master key or the store, for the audit log.
struct CustodyEvent {
  // "init", "unseal", "seal", "slot-add", "slot-remove", "rotate", "restore" or "reanchor".
  std::string action;
  uint32_t uid = 0;  // of the local user who did it
  std::string detail;
  std::string refusal;  // the reason code, if it failed
};

// Keeps the helper's registers and the store in step. The store's summary and its listeners say
// whether the daemon is sealed. Safe to call from any thread.
class MasterKey {
 public:
  // Runs jobs on whichever core can, and waits for them. It is called with the store's lock held.
  using RunJobs = std::function<Result<>(std::span<pudica_job>, std::span<pudica_status>)>;
  // Called with no lock of the store held; for "seal", while the store is still unsealed.
  using Record = std::function<Result<>(const CustodyEvent&)>;

  MasterKey(store::Store& store, Helper& helper, RunJobs run_jobs, Record record);

  // Makes the store follow the helper, which may have gained or lost the key by itself. Call it at
  // start-up, and whenever the helper says that it is sealed.
  Result<> resume();
};

}  // namespace pudica::keys
