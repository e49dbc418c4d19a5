// The approvals in the store, and the passing of their time.
//
// They are few, so a node keeps a copy of all. That copy only proposes: each change names the
// version that it was made from, and the store refuses it if another node came first.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "keys/approval.h"
#include "store/store.h"

namespace pudica::keys {

using ApprovalPointer = std::shared_ptr<const Approval>;
using Approvals = std::vector<ApprovalPointer>;  // by ID

// Safe to call from any thread. Only read(), write() and tend() wait for the store.
class ApprovalBook {
 public:
  // For which one waits for its grants, and for which one that has ended is kept.
  static constexpr std::chrono::hours kLifetime{24};

  // It listens to the store, so make it before other threads use that.
  ApprovalBook(store::Store& store, Clocks clocks);

  // As they are in the store now.
  Result<Approvals> read();
  // As they were last read. None while sealed.
  Approvals known();

  // With the clocks and a restore taken into account, which the row may not show yet.
  [[nodiscard]] ApprovalState state_of(const Approval& approval) const;
  [[nodiscard]] int64_t unix_time() const { return clocks_.unix_time(); }

  // Sets the state, and starts its time.
  void enter(Approval& approval, ApprovalState state) const;
  // Stores it in place of the row that it was copied from.
  [[nodiscard]] store::Change change_to(Approval approval) const;
  static store::Change removal_of(const Approval& approval);

  // Commits the changes that `work` makes of the approvals. It runs again if those were stale.
  using Work = std::function<Result<std::vector<store::Change>>(const Approvals&)>;
  Result<> write(store::Room room, const Work& work);

  // Stores some of what the clocks have done, and returns the approvals that expired by it.
  // Call it about once a second.
  Result<Approvals> tend();

 private:
  [[nodiscard]] bool is_due(const Approval& approval) const;
  [[nodiscard]] uint32_t seconds_left_of(const Approval& approval) const;
  [[nodiscard]] bool needs_recount(const Approval& approval) const;
  Result<> refresh();
  Result<> load_all();
  Result<> load(const std::string& id);
  ApprovalPointer timed(const store::Row& row);

  store::Store& store_;
  const Clocks clocks_;
  // In the order in which they are taken. The first two are held while the store works.
  std::mutex writing_;
  std::mutex reading_;
  std::mutex mutex_;
  std::map<std::string, ApprovalPointer> approvals_;
  std::set<std::string> stale_;
  bool all_stale_ = true;
};

}  // namespace pudica::keys
