// The life of the master key, as far as the daemon takes part: it never sees the key itself.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "admin/engine_holder.h"
#include "shared/base/file.h"
#include "shared/base/progress.h"
#include "signer/helper.h"
#include "signer/signer.h"
#include "store/store.h"
#include "unseal/slot_secret.h"

namespace pudica::admin {

// Something that was done to the master key or the store, for the audit log.
struct CustodyEvent {
  // "init", "unseal", "seal", "slot-add", "slot-remove", "rotate", "restore" or "reanchor".
  std::string action;
  uint32_t uid = 0;  // of the local user who did it
  std::string detail;
  std::string refusal;  // the reason code, if it failed
};

struct UnsealRequest {
  std::string new_header;  // of a store that is to be made; otherwise empty
  unseal::Opening opening;
  Fd key_page;  // for the user backend; the module is given its key directly
};

// As control.proto's ChangeHeader.
struct HeaderChange {
  std::string tagged_header;
  std::string next_master;  // empty unless it is a rotation
  std::string consent;
  std::vector<unseal::GivenShare> shares;
};

// Keeps the helper's registers and the store in step. The store's summary and its listeners say
// whether the daemon is sealed. Safe to call from any thread but a signing worker.
class MasterKey {
 public:
  // Called with no lock of the store held; for "seal", while the store is still unsealed.
  using Record = std::function<Result<>(const CustodyEvent&)>;

  MasterKey(store::Store& store, Helper& helper, Signer& signer, Record record);
  // Seals the store. The kernel module keeps the key, for the next daemon.
  ~MasterKey();

  // Makes the store follow the helper, which may have gained or lost the key by itself. Call it at
  // start-up.
  Result<> resume();
  // resume(), if the helper has lost the key or has another. Call it about once a second.
  Result<> follow_helper();

  // These are done for the local user `uid`, and recorded.
  Result<> unseal(uint32_t uid, const UnsealRequest& request);
  Result<> seal(uint32_t uid);
  Result<> change_header(uint32_t uid, const HeaderChange& change, const Progress& progress);
  Result<> record_wrong_secret(uint32_t uid);
  Result<> refuse_stranger(uint32_t uid);  // Always fails.

  struct State {
    std::string header;
    bool sealed = true;
    bool kernel_backend = false;
  };
  Result<State> state();

 private:
  Result<> take_key(const UnsealRequest& request);
  Result<> rotate(const HeaderChange& change, const Progress& progress);
  void record_offline_events();
  Result<> record(CustodyEvent event, Result<> outcome);

  store::Store& store_;
  Helper& helper_;
  Signer& signer_;
  EngineHolder holder_;
  const Record record_;
  std::mutex mutex_;
};

}  // namespace pudica::admin
