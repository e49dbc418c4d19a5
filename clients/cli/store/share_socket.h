// Shares from holders' own logins, straight to the process that will combine them.
//
// The collector sends one line that says what it is for. The holder sends the share's line, and
// gets back a line that starts with '+' if it was taken or with '-' if not.
#pragma once

#include <sys/types.h>

#include <string>

#include "shared/base/deadline.h"
#include "shared/base/file.h"
#include "unseal/quorum.h"

namespace pudica::cli {

// Listens at `path`, for every local user, until the quorum is complete.
Result<> collect_shares(const std::string& path, unseal::Quorum& quorum,
                        Clock::time_point deadline);

Error time_ran_out(const unseal::Quorum& quorum);

// A holder's connection.
class Collector {
 public:
  // Refuses a process that is neither root's nor `trusted`'s.
  static Result<Collector> reach(const std::string& path, uid_t trusted);

  [[nodiscard]] uid_t uid() const { return uid_; }
  // In its own words.
  [[nodiscard]] const std::string& store() const { return store_; }
  [[nodiscard]] const std::string& purpose() const { return purpose_; }

  // Returns how far the collection has come.
  Result<std::string> give(const unseal::Share& share) const;

 private:
  Fd socket_;
  uid_t uid_ = 0;
  std::string store_;
  std::string purpose_;
};

}  // namespace pudica::cli
