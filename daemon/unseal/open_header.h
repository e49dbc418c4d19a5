// A store's header together with its master key, in the short-lived process that knows a secret.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/result.h"
#include "unseal/slot.h"
#include "unseal/slot_secret.h"

namespace pudica::v1::stored {
class Header;
}

namespace pudica::unseal {

inline constexpr int kMaxSlots = 16;

// The slots of an encoded header.
std::vector<SlotInfo> list_slots(std::string_view header);

// Whether such a slot could be added to, or removed from, these. It saves asking for a secret in
// vain.
Result<> check_can_add(std::span<const SlotInfo> slots, std::string_view name);
Result<> check_can_remove(std::span<const SlotInfo> slots, std::string_view name);
Result<> check_can_reshare(std::span<const SlotInfo> slots, std::string_view name);
Result<> check_counts(const NewSplitSlot& slot);

class OpenHeader {
 public:
  // A new store's, with a new master key and import key. Without slots, it needs one added.
  static Result<OpenHeader> create(std::span<const NewSlot> slots);
  // Tries the secret on every slot of its kind.
  static Result<OpenHeader> open(std::string_view header, const AskSecret& ask);
  // The same, for a passphrase or a recovery key that is at hand.
  static Result<OpenHeader> open(std::string_view header, std::string_view secret);

  // Each of these makes the next revision.
  Result<> add_slot(const NewSlot& slot);
  Result<std::vector<Share>> add_split_slot(const NewSplitSlot& slot);
  // Puts a new split slot in place of the one of that name.
  Result<std::vector<Share>> reshare(const NewSplitSlot& slot);
  Result<> remove_slot(std::string_view name);
  // Replaces the master key and the import key, which the old master key would give away. Returns
  // the next-master record.
  Result<std::string> rotate();

  [[nodiscard]] std::string encode() const;
  [[nodiscard]] const std::string& store_id() const;
  [[nodiscard]] const std::string& master_info() const;
  [[nodiscard]] uint32_t epoch() const;
  [[nodiscard]] std::string_view master_key() const { return master_key_.view(); }
  [[nodiscard]] const Opening& opening() const { return opening_; }

  // The holders' signature of this revision; empty unless shares opened it.
  [[nodiscard]] Result<std::string> consent() const;

  // The X25519 private key that opens the backups of this epoch.
  [[nodiscard]] Result<Secret> backup_key() const;

 private:
  OpenHeader();

  Result<> make_keys(uint32_t epoch);
  [[nodiscard]] SlotContents contents() const;

  std::shared_ptr<v1::stored::Header> header_;
  Secret master_key_;
  Secret consent_key_;
  Opening opening_;
};

}  // namespace pudica::unseal
