// A key, and the ways to name and change one. proto/pudica/v1/keys.proto explains the fields.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "shared/key_types/key_type.h"
#include "store/core/row.h"

namespace pudica {
struct SealedKey;
}

namespace pudica::keys {

// The numbers of these three are the API's.
enum class State : uint8_t { kEnabled = 1, kDisabled, kDeleted, kDestroyed, kDamaged };
enum class Operation : uint8_t { kSign = 1, kDecrypt, kRaw };
enum class Provenance : uint8_t { kUnknown, kEngine, kHost, kImported };

using Operations = uint32_t;
constexpr Operations bit(Operation operation) { return 1U << static_cast<unsigned>(operation); }

// What an [[approval]] rule can cover. The numbers are the API's.
enum class Action : uint8_t { kUse = 1, kDelete, kUpdate };
inline constexpr std::string_view kActionNames[] = {"use", "delete", "update"};
constexpr std::string_view name_of(Action action) {
  return kActionNames[static_cast<size_t>(action) - 1];
}

using Actions = uint32_t;
constexpr Actions bit(Action action) { return 1U << (static_cast<unsigned>(action) - 1); }
inline constexpr Actions kAllActions =
    bit(Action::kUse) | bit(Action::kDelete) | bit(Action::kUpdate);

// Zero means no limit.
struct Limits {
  double rate = 0;
  uint32_t burst = 0;
  uint32_t in_flight = 0;
  uint64_t daily = 0;

  bool operator==(const Limits&) const = default;
};

// A CKA_LABEL and a CKA_ID. One that is absent is the private key's.
struct Pkcs11Names {
  std::optional<std::string> label;
  std::optional<std::string> id;
};

struct KeyRef {
  std::string name;
  bool by_label = false;
  std::string uid;  // If not empty, the key must have it.

  bool operator==(const KeyRef&) const = default;
};

// A number that can be noted on a key which threads share. A copy of the key starts without it.
struct Stamp {
  Stamp() = default;
  Stamp(const Stamp& /*other*/) noexcept {}
  // NOLINTNEXTLINE(cert-oop54-cpp): it takes nothing from the other
  Stamp& operator=(const Stamp& /*other*/) noexcept {
    value = 0;
    return *this;
  }

  mutable std::atomic<uint64_t> value = 0;
};

struct Key {
  // Whether the first release lacks its type: see row_kinds.h. False for a damaged key.
  [[nodiscard]] bool has_newer_type() const {
    return public_key.type != nullptr && public_key.type->shape > PUDICA_SHAPE_P384;
  }

  std::string id;
  std::string uid;
  std::string label;
  State state = State::kEnabled;
  bool disabled = false;  // It outlasts deletion, so that a restored key is as it was.
  Operations allowed = bit(Operation::kSign);
  Provenance provenance = Provenance::kUnknown;
  std::string pkcs11_id;
  uint64_t pkcs11_claim = 0;  // Among keys with one CKA_ID, the lowest had it first.
  std::vector<std::string> chain;
  Limits limits;
  int64_t create_time = 0;
  int64_t destroy_time = 0;
  uint64_t grace_start = 0;  // by the GraceClock
  std::string request_id;
  PublicKey public_key;
  std::shared_ptr<const SealedKey> sealed;
  store::Version version;
  // Set by the catalog. It leaves kEnabled once the key is stopped, after this copy was read.
  std::shared_ptr<const std::atomic<State>> recall;
  std::optional<std::string> pkcs11_label;
  Pkcs11Names public_key_names;
  std::optional<Pkcs11Names> certificate_names;
  std::set<std::string> yielding_labels;
  std::optional<std::string> session_of;  // For a session key: the identity that made it.
  // For a session key whose private key has been stored since: each use is one of that key.
  std::optional<KeyRef> stored_as;
  Stamp found_free;  // When it was last found that no rule covers its use: see GuardedKeys.
};

using KeyPointer = std::shared_ptr<const Key>;

// What is absent stays as it is.
struct Edit {
  std::optional<std::string> label;
  std::optional<std::string> pkcs11_id;
  std::optional<std::vector<std::string>> chain;
  std::optional<Operations> allowed;
  std::optional<double> rate;
  std::optional<uint32_t> burst;
  std::optional<uint32_t> in_flight;
  std::optional<uint64_t> daily;
  std::optional<std::string> pkcs11_label;
  std::optional<Pkcs11Names> public_key_names;
  std::optional<Pkcs11Names> certificate_names;

  [[nodiscard]] bool sets_names_or_chain() const {
    return label || pkcs11_id || chain || pkcs11_label || public_key_names || certificate_names;
  }
  [[nodiscard]] bool sets_limits() const { return rate || burst || in_flight || daily; }
};

// How a key comes in by an envelope: see import_rules.h.
struct Arrival {
  std::string envelope;  // The identifier of a bound one.
  Limits stated;         // in the request itself
  bool by_admin = false;
  std::string recovery;  // as in its terms
};

// What an envelope says of a key that comes out of a backup: see recovered.h.
struct Recovery {
  std::string id;  // in the backup
  bool disabled = false;
  std::string description;  // for the audit log
  Limits configured;        // for that ID, if the key is not to have it again
};

// Set once a client has closed its connection. Null if that cannot be known.
using HangUp = std::shared_ptr<const std::atomic<bool>>;

// For whom a session key is made.
struct SessionClient {
  std::string identity;
  bool is_owner = false;
  HangUp connection;
};

struct NewKey {
  std::string id;
  std::string request_id;
  Edit settings;
  Arrival arrival;
  std::optional<SessionClient> session;
  KeyPointer source;  // The session key of which it is a copy, or null.
  std::optional<Recovery> recovery;
};

// Whether the caller may take a label, a CKA_ID's claim or the private key from the key with this
// ID.
using MayTake = std::function<bool(std::string_view id)>;

// Asked before a stored key is deleted or changed. It refuses, or adds to the commit what the
// change spends. Null consents to everything.
using Consent = std::function<Result<>(const Key&, Action, std::vector<store::Change>&)>;

}  // namespace pudica::keys
