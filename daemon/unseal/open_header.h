// A store's header together with its master key, in the short-lived process that knows a secret.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/result.h"
#include "unseal/slot.h"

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

class OpenHeader {
 public:
  // A new store's, with a new master key and import key.
  static Result<OpenHeader> create(std::span<const NewSlot> slots);
  // Tries `secret` on every slot.
  static Result<OpenHeader> open(std::string_view header, std::string_view secret);

  // Each of these makes the next revision.
  Result<> add_slot(const NewSlot& slot);
  Result<> remove_slot(std::string_view name);
  // Replaces the master key and the import key, which the old master key would give away. Returns
  // the next-master record.
  Result<std::string> rotate();

  [[nodiscard]] std::string encode() const;
  [[nodiscard]] const std::string& store_id() const;
  [[nodiscard]] const std::string& master_info() const;
  [[nodiscard]] uint32_t epoch() const;
  [[nodiscard]] std::string_view master_key() const { return master_key_.view(); }
  [[nodiscard]] const std::string& opened_slot() const { return opened_slot_; }

  // The X25519 private key that opens the backups of this epoch.
  [[nodiscard]] Result<Secret> backup_key() const;

 private:
  OpenHeader();

  Result<> make_keys(uint32_t epoch);
  [[nodiscard]] SlotContents contents() const;

  std::shared_ptr<v1::stored::Header> header_;
  Secret master_key_;
  std::string opened_slot_;
};

}  // namespace pudica::unseal
