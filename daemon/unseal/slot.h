// A slot: the master key, wrapped for one passphrase or recovery key.
//
// The secret yields an X25519 key and a shared key, and opening the slot takes both. A rotation can
// wrap for the public half without the secret; the shared key, kept under the master key, stops
// anyone else from doing so.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "shared/base/result.h"
#include "shared/secrets/secret.h"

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

struct SlotInfo {
  std::string name;
  bool is_passphrase = false;
  int64_t create_time = 0;
};

// What a slot is bound to, and what it holds.
struct SlotContents {
  std::string context;  // the store's ID and the master key's pudica_master_info
  std::string_view master_key;
};

// 256 random bits, as hex digits in groups.
Result<Secret> new_recovery_key();

SlotInfo describe_slot(const v1::stored::Slot& slot);

Result<> make_slot(const NewSlot& spec, const SlotContents& contents, v1::stored::Slot& slot);

// The master key, or nullopt if `secret` is not this slot's.
Result<std::optional<Secret>> open_slot(const v1::stored::Slot& slot, const std::string& context,
                                        std::string_view secret);

Result<> rewrap_slot(v1::stored::Slot& slot, const SlotContents& current, const SlotContents& next);

// Random bytes that are written nowhere else.
Result<Secret> random_secret(size_t size);

}  // namespace pudica::unseal
