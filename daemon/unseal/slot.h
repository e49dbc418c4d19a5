// A slot: the master key, wrapped for one passphrase, recovery key or set of shares.
//
// The secret yields an X25519 key and a shared key, and opening the slot takes both. A rotation can
// wrap for the public half without the secret; the shared key, kept under the master key, stops
// anyone else from doing so.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/result.h"
#include "shared/secrets/secret.h"
#include "unseal/share.h"

namespace pudica::v1::stored {
class Slot;
}

namespace pudica::unseal {

struct Argon2Cost {
  static constexpr uint32_t kMinMemoryMib = 1;
  static constexpr uint32_t kMaxMemoryMib = 4096;
  static constexpr uint32_t kMaxPasses = 64;

  uint32_t memory_mib = 256;
  uint32_t passes = 3;
};

struct NewSlot {
  std::string name;
  std::string_view secret;
  std::optional<Argon2Cost> cost;  // nullopt: `secret` is from new_recovery_key
};

struct NewSplitSlot {
  std::string name;
  uint32_t threshold = 0;
  uint32_t shares = 0;
};

// As in stored.proto.
struct Split {
  uint32_t threshold = 0;
  std::vector<std::string> share_checks;
  std::string consent_key;

  bool operator==(const Split&) const = default;
};

struct SlotInfo {
  std::string name;
  bool is_passphrase = false;
  int64_t create_time = 0;
  std::optional<Split> split;
  std::string public_key;  // No two slots have the same, whatever their names.

  bool operator==(const SlotInfo&) const = default;
};

struct OpenSlot {
  Secret master_key;
  Secret consent_key;  // empty unless the slot is split
};

// What a slot is bound to, and what it holds.
struct SlotContents {
  std::string context;  // the store's ID and the master key's pudica_master_info
  std::string_view master_key;
};

// 256 random bits, as hex digits in groups.
Result<Secret> new_recovery_key();

SlotInfo describe_slot(const v1::stored::Slot& slot);

bool has_split_slot(std::span<const SlotInfo> slots);
// The names of those that are not split.
std::vector<std::string> one_person_slots(std::span<const SlotInfo> slots);
// "3 of 5"
std::string describe_split(const Split& split);
Result<bool> is_share_of(const Split& split, const Share& share);

Result<> make_slot(const NewSlot& spec, const SlotContents& contents, v1::stored::Slot& slot);

// Its secret is random, and leaves this function only as the shares.
Result<std::vector<Share>> make_split_slot(const NewSplitSlot& spec, const SlotContents& contents,
                                           v1::stored::Slot& slot);

// nullopt if `secret` is not this slot's.
Result<std::optional<OpenSlot>> open_slot(const v1::stored::Slot& slot, const std::string& context,
                                          std::string_view secret);

Result<> rewrap_slot(v1::stored::Slot& slot, const SlotContents& current, const SlotContents& next);

// Random bytes that are written nowhere else.
Result<Secret> random_secret(size_t size);

}  // namespace pudica::unseal
