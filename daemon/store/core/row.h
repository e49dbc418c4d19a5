// What the store holds, as its callers see it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace pudica::store {

// Each kind has its own names. These numbers are stored: add to them, never change one.
enum class Kind : uint8_t {
  kKey = 1,    // by key ID
  kLabel = 2,  // by label
  kQuota = 4,
  kSetting = 5,
  kPkcs11Id = 6,      // by CKA_ID and key ID
  kDeletion = 7,      // by time of destruction and key ID
  kRecall = 8,        // never stored: removing one only tells the listeners of every node
  kPkcs11Name = 9,    // by a hash of a key's other names, and its ID
  kCertificate = 10,  // by owner and ID
  kNewerKey = 11,     // as kKey, for the types that the first release lacks
  kApproval = 12,     // by its ID
  kGuardedKey = 13,   // by a key's ID and the hash of its public key
};

constexpr bool is_key(Kind kind) { return kind == Kind::kKey || kind == Kind::kNewerKey; }

// Rows are ordered by kind, and then by name.
using RowName = std::pair<Kind, std::string>;

inline constexpr size_t kMaxNameSize = 512;
inline constexpr size_t kMaxValueSize = size_t{256} * 1024;
inline constexpr size_t kMaxChanges = 16;  // in one commit

// Every write gives a row a new version. The default value stands for "no such row".
struct Version {
  uint64_t count = 0;
  uint64_t random = 0;  // so that a crash or a restore never issues a version twice

  bool operator==(const Version&) const = default;
};

struct Contents {
  std::string value;  // opaque to the store
  // One engine record, or nothing. It is kept apart so that a master-key rotation can reseal it,
  // which leaves the row's version as it is.
  std::string sealed;
};

struct Row {
  std::string name;
  Version version;
  Contents contents;
  bool damaged = false;  // only from Store::list: the row exists, but `contents` is empty
};

struct Change {
  Kind kind = Kind::kKey;
  std::string name;
  std::optional<Version> expected;   // Version{}: must not exist. nullopt: whatever is there.
  std::optional<Contents> contents;  // nullopt: remove the row
};

}  // namespace pudica::store
