#include "keys/approval_book.h"

#include <algorithm>
#include <utility>

#include "store/replication/conflict_backoff.h"

namespace pudica::keys {

using store::Kind;

ApprovalBook::ApprovalBook(store::Store& store, Clocks clocks)
    : store_(store), clocks_(std::move(clocks)) {
  const auto changed = [this](Kind kind, std::string_view id) {
    if (kind != Kind::kApproval) return;
    const std::lock_guard lock(mutex_);
    stale_.emplace(id);
  };
  // The copies stay, so that sealing does not start their time anew.
  const auto reset = [this] {
    const std::lock_guard lock(mutex_);
    all_stale_ = true;
  };
  store_.listen({changed, reset});
}

// Within one state, a deadline only ever comes nearer.
ApprovalPointer ApprovalBook::timed(const store::Row& row) {
  Approval approval = approval_of_row(row);
  const int64_t left = std::min<int64_t>(approval.seconds_left, approval.due_time - unix_time());
  approval.deadline = clocks_.steady() + std::chrono::seconds(std::max<int64_t>(left, 0));
  const std::lock_guard lock(mutex_);
  if (const auto before = approvals_.find(row.name);
      before != approvals_.end() && before->second->state == approval.state) {
    approval.deadline = std::min(approval.deadline, before->second->deadline);
  }
  return std::make_shared<const Approval>(std::move(approval));
}

Result<> ApprovalBook::load_all() {
  constexpr size_t kAtOnce = 64;
  std::map<std::string, ApprovalPointer> all;
  for (bool more = true; more;) {
    const std::string after = all.empty() ? "" : all.rbegin()->first;
    const std::vector<store::Row> rows = PUDICA_TRY(store_.list(Kind::kApproval, after, kAtOnce));
    for (const store::Row& row : rows) all[row.name] = timed(row);
    more = rows.size() == kAtOnce;
  }
  const std::lock_guard lock(mutex_);
  approvals_ = std::move(all);
  return {};
}

Result<> ApprovalBook::load(const std::string& id) {
  const Result<std::optional<store::Row>> read = store_.get(Kind::kApproval, id);
  const bool damaged = !read.ok() && read.error().category == Category::kDataLoss;
  const std::optional<store::Row> row =
      damaged ? store::Row{.name = id, .damaged = true} : PUDICA_TRY(read);
  const ApprovalPointer approval = row ? timed(*row) : nullptr;
  const std::lock_guard lock(mutex_);
  approvals_.erase(id);
  if (approval) approvals_[id] = approval;
  return {};
}

Result<> ApprovalBook::refresh() {
  const std::lock_guard reading(reading_);
  std::unique_lock lock(mutex_);
  const std::set<std::string> stale = std::exchange(stale_, {});
  const bool all_stale = std::exchange(all_stale_, false);
  lock.unlock();

  Result<> loaded = all_stale ? load_all() : Result<>();
  for (const std::string& id : stale) {
    if (loaded.ok() && !all_stale) loaded = load(id);
  }
  lock.lock();
  if (!loaded.ok()) all_stale_ = true;
  return loaded;
}

Result<Approvals> ApprovalBook::read() {
  PUDICA_TRY(store_.catch_up());
  PUDICA_TRY(refresh());
  return known();
}

Approvals ApprovalBook::known() {
  Approvals all;
  if (store_.count(Kind::kApproval) == 0) return all;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, approval] : approvals_) all.push_back(approval);
  return all;
}

// The steady clock stands still while the host sleeps, and the wall clock can be set back.
bool ApprovalBook::is_due(const Approval& approval) const {
  return clocks_.steady() >= approval.deadline || unix_time() >= approval.due_time;
}

ApprovalState ApprovalBook::state_of(const Approval& approval) const {
  if (approval.has_ended()) return approval.state;
  const bool is_over = is_due(approval) || approval.page_space != store_.summary().page_space;
  return is_over ? ApprovalState::kExpired : approval.state;
}

uint32_t ApprovalBook::seconds_left_of(const Approval& approval) const {
  const auto left = std::chrono::ceil<std::chrono::seconds>(approval.deadline - clocks_.steady());
  return static_cast<uint32_t>(std::max<int64_t>(left.count(), 0));
}

void ApprovalBook::enter(Approval& approval, ApprovalState state) const {
  const std::chrono::seconds time =
      state == ApprovalState::kOpen ? std::chrono::minutes(approval.terms.minutes) : kLifetime;
  approval.state = state;
  approval.due_time = unix_time() + time.count();
  approval.deadline = clocks_.steady() + time;
  if (state == ApprovalState::kPending) approval.page_space = store_.summary().page_space;
}

store::Change ApprovalBook::change_to(Approval approval) const {
  approval.seconds_left = seconds_left_of(approval);
  return {Kind::kApproval, approval.id, approval.version, contents_of(approval)};
}

store::Change ApprovalBook::removal_of(const Approval& approval) {
  return {Kind::kApproval, approval.id, approval.version, std::nullopt};
}

Result<> ApprovalBook::write(store::Room room, const Work& work) {
  const std::lock_guard writing(writing_);
  for (store::ConflictBackoff backoff;;) {
    const std::vector<store::Change> changes = PUDICA_TRY(work(PUDICA_TRY(read())));
    if (changes.empty()) return {};
    Result<> committed = store_.commit(changes, std::nullopt, room);
    if (committed.ok()) static_cast<void>(refresh());  // For known(). The change holds anyway.
    if (committed.ok() || committed.error().category != Category::kAborted) return committed;
    PUDICA_TRY(backoff.wait());
  }
}

// After a restart, only the row limits a wall clock that was set back. While that clock is right,
// there is no need to write.
bool ApprovalBook::needs_recount(const Approval& approval) const {
  constexpr int64_t kSlack = 30;
  const int64_t left = seconds_left_of(approval);
  const int64_t after_restart =
      std::min<int64_t>(approval.seconds_left, approval.due_time - unix_time());
  return !approval.has_ended() && after_restart - left > std::max(kSlack, left / 8);
}

Result<Approvals> ApprovalBook::tend() {
  const auto needs_change = [this](const ApprovalPointer& approval) {
    return is_due(*approval) || state_of(*approval) != approval->state || needs_recount(*approval);
  };
  PUDICA_TRY(refresh());
  Approvals expired;
  if (std::ranges::none_of(known(), needs_change)) return expired;
  PUDICA_TRY(write(store::Room::kReserve, [&](const Approvals& all) {
    expired.clear();
    std::vector<store::Change> changes;
    for (const ApprovalPointer& approval : all) {
      if (changes.size() == store::kMaxChanges || !needs_change(approval)) continue;
      Approval next = *approval;
      if (state_of(next) != next.state) {
        enter(next, ApprovalState::kExpired);
        expired.push_back(approval);
      }
      changes.push_back(approval->has_ended() ? removal_of(next) : change_to(next));
    }
    return changes;
  }));
  return expired;
}

}  // namespace pudica::keys
