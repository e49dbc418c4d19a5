// The calls of pudica.v1.Pudica: what each needs, and what answers it. Messages pass as bytes.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "observe/snapshot.h"
#include "policy/approval_manager.h"
#include "policy/import_offers.h"
#include "policy/key_manager.h"
#include "policy/key_operations.h"
#include "policy/store_manager.h"

namespace pudica::api {

// The rest of the daemon, as calls see it.
struct Parts {
  policy::StoreManager& store;
  policy::KeyOperations& operations;
  policy::KeyManager& keys;
  policy::ApprovalManager& approvals;
  policy::ImportOffers& import_offers;
  policy::CallRecorder& recorder;
  Protection protection;
  std::function<observe::Snapshot()> snapshot;
  std::function<Result<std::string>()> audit_public_key;
  std::vector<std::string> standing_warnings;
};

// Sends a response ahead of the last one, and waits until it has gone.
using Send = std::function<Result<>(const std::string&)>;

// A call that is answered on a thread that may wait.
struct Call {
  const Parts& parts;
  policy::Attempt attempt;
  Deadline deadline;
  Send send;  // Only for a method that streams its responses.
  bool has_user_agent = true;
};

// A call for private-key operations, which a signing worker answers.
struct UseCall {
  std::vector<policy::Use> uses;  // They may point into the request.
  std::function<Result<std::string>(const Result<std::vector<policy::Answer>>&)> answer;
};

// Each has threads of its own, so that slow work holds up nothing else.
enum class Lane : uint8_t { kLookups, kChanges, kStops, kGeneration, kUpkeep };

inline Lane lane_of_stops(std::string_view /*request*/) { return Lane::kStops; }
inline Lane lane_of_changes(std::string_view /*request*/) { return Lane::kChanges; }

struct Method {
  std::string_view name;
  policy::Roles roles;  // The caller needs one of these over some key, to be heard at all.
  // One of the two is set.
  Result<UseCall> (*read_uses)(const Protection&, std::string_view request) = nullptr;
  Result<std::string> (*answer)(Call&, std::string_view request) = nullptr;
  Lane (*lane)(std::string_view request) = [](std::string_view) { return Lane::kLookups; };
  bool works_while_sealed = false;
};

// Ends the program if there is no such method.
const Method& method_named(std::string_view name);

std::vector<Method> use_methods();
std::vector<Method> key_methods();
std::vector<Method> certificate_methods();
std::vector<Method> approval_methods();
std::vector<Method> status_methods();
std::vector<Method> store_methods();

}  // namespace pudica::api
