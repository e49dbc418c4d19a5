// An approval, and its row. proto/pudica/v1/approvals.proto and stored_approval.proto explain the
// fields.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keys/key.h"
#include "shared/base/deadline.h"

namespace pudica::keys {

// The numbers are the API's.
enum class ApprovalState : uint8_t { kPending = 1, kOpen, kSpent, kDenied, kExpired };

struct ApprovalTerms {
  Action action = Action::kUse;
  uint32_t uses = 0;
  uint32_t minutes = 0;
  std::string digest;
  std::string note;
};

struct Person {
  std::string name;
  std::vector<std::string> names;
  int64_t time = 0;
};

struct Approval {
  [[nodiscard]] bool has_ended() const { return state > ApprovalState::kOpen; }

  std::string id;
  std::string key_id;
  std::string key_uid;
  std::string key_fingerprint;
  ApprovalTerms terms;
  std::string request_id;
  Person requester;
  std::vector<Person> grants;
  std::string denied_by;
  ApprovalState state = ApprovalState::kPending;
  uint32_t used = 0;
  int64_t due_time = 0;
  uint32_t seconds_left = 0;
  std::string page_space;
  Clock::time_point deadline;  // This node's own count of `seconds_left`.
  std::optional<store::Version> version = store::Version{};  // nullopt if the row is damaged
};

// A damaged row gives one that has expired, and is due to be removed.
Approval approval_of_row(const store::Row& row);
store::Contents contents_of(const Approval& approval);

}  // namespace pudica::keys
