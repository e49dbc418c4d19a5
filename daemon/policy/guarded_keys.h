// Which [[approval]] rules cover a key.
//
// Rules name IDs, but one private key can lie under several. So this keeps the public keys that are
// or were under an ID that a rule names, and a key is covered by the rules of each such ID. Rows of
// the store remember those beyond a key's destruction.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "keys/catalog.h"
#include "policy/caller_resolver.h"

namespace pudica::policy {

// The rules over one key, for some actions.
struct Cover {
  std::shared_ptr<const Rules> all;  // `rules` point into it.
  std::vector<const ApprovalRule*> rules;
};

// Safe to call from any thread. Whatever returns a Result may wait for the store.
class GuardedKeys {
 public:
  // It listens to the store, so make it before other threads use that.
  GuardedKeys(store::Store& store, keys::Catalog& catalog, const CallerResolver& resolver);

  // True only if no rule covers the key's use. For a key that has been asked about before, it takes
  // no lock.
  bool is_free_to_use(const Caller& caller, const keys::Key& key) {
    if (!caller.meets_use_rules()) return true;
    return (&caller.rules() == followed_ && key.found_free.value == generation_) || find_free(key);
  }

  // Reads what has changed.
  Result<> update();
  Result<Cover> cover_of(std::string_view id, const std::string& fingerprint,
                         keys::Actions actions);
  // It may lack the rules of the fingerprint's other IDs, so no action may be allowed by that.
  Cover cover_so_far(std::string_view id, const std::string& fingerprint, keys::Actions actions);
  // Those that rules name, and under which this private key is or was stored.
  Result<std::set<std::string>> ids_of(const std::string& fingerprint);
  // The row that remembers the key, if a rule names it and the store may lack that.
  Result<std::optional<store::Change>> reminder_of(const keys::Key& key);

  // Does some of update()'s work ahead of it, and stores some rows. Call it about once a second.
  Result<> tend();

 private:
  // A part of the store that is yet to be read.
  struct Scan {
    Pattern ids;
    bool of_reminders = false;
    std::string after;
    bool of_change = false;
  };

  // Takes `mutex_` at a moment when nothing is left to read. A reload can add more at any other.
  Result<std::unique_lock<std::mutex>> lock_up_to_date();

  bool find_free(const keys::Key& key);
  void note_change(store::Kind kind, std::string_view name);
  // False if there was nothing to read. It needs `reading_`.
  Result<bool> read_some();
  Result<> store_reminders();

  // These need `mutex_`.
  void follow_rules();
  void start_again();
  [[nodiscard]] bool watches(std::string_view id) const;
  void add(std::string_view reminder, bool is_stored);
  [[nodiscard]] Cover find_cover(std::string_view id, const std::string& fingerprint,
                                 keys::Actions actions) const;

  store::Store& store_;
  keys::Catalog& catalog_;
  const CallerResolver& resolver_;
  std::atomic<const Rules*> followed_ = nullptr;
  std::atomic<uint64_t> generation_ = 1;  // One more whenever a free key may have become covered.
  std::mutex reading_;                    // Taken before mutex_, and held while the store works.
  Clock::time_point next_storing_;        // under `reading_`
  std::mutex mutex_;
  std::shared_ptr<const Rules> rules_;
  std::vector<Pattern> watched_;
  uint64_t starts_ = 0;
  std::deque<Scan> scans_;
  std::set<std::string> unanchored_;  // Changed keys that cannot be read until the anchor works.
  std::map<std::string, std::set<std::string>> ids_;  // by fingerprint
  std::set<std::string> unstored_;                    // names of rows
};

}  // namespace pudica::policy
