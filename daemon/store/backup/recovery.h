// The two ways to make a store trusted again, while no daemon runs. Each leaves an event in the
// head, which the next daemon to be unsealed puts in its audit log.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "store/anchors/anchored_head.h"
#include "store/backup/backup.h"

namespace pudica::store {

class Recovery {
 public:
  // Takes the store as it is, however stale or damaged.
  static Result<Recovery> open(const Options& options);

  // Names, in the event, the slot and the shares that gave the master key.
  void set_opened_with(const std::string& opening) { opened_with_ = ", with " + opening; }

  // Without `overwrite`, a backup goes only where there is no trace of a store.
  [[nodiscard]] Result<> check_can_restore(const BackupFacts& backup, bool overwrite) const;

  // `read` gives the backup's rows to its argument. The store changes only if that succeeds, and
  // then all at once.
  Result<> restore(const BackupFacts& backup, const Authenticator& authenticator,
                   const std::function<Result<>(const Reader::OnRows&)>& read);

  // Refuses a store that its anchor shows to be stale: only a restore goes back in time.
  [[nodiscard]] Result<> check_can_reanchor() const;
  Result<> reanchor(const Authenticator& authenticator);

  [[nodiscard]] const Header& header() const { return current_->header(); }
  // As in Summary.
  [[nodiscard]] std::string root() const;

 private:
  explicit Recovery(std::unique_ptr<AnchoredHead> current) : current_(std::move(current)) {}

  Result<> take_effect(Head head, const Header& header, const Authenticator& authenticator);
  [[nodiscard]] Result<> check_anchor_is_for(const std::string& store_id) const;

  std::unique_ptr<AnchoredHead> current_;
  std::string opened_with_;
};

}  // namespace pudica::store
