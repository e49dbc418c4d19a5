// The store's MACs, which only the holder of the master key can make or check.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/result.h"

namespace pudica::store {

// The engine's operations of the same names. `next_master` is a next-master record or empty.
class MasterKeyHolder {
 public:
  using Inputs = std::span<const std::string>;

  virtual ~MasterKeyHolder() = default;
  virtual Result<std::vector<std::string>> mac(Inputs inputs, std::string_view next_master) = 0;
  // Each input ends with its tag. The right tag of a forgery must not reach memory.
  virtual Result<std::vector<bool>> check_mac(Inputs inputs) = 0;
  virtual Result<std::vector<std::string>> reseal(Inputs records, std::string_view next_master) = 0;
};

// A tag is good for one of these alone.
enum class Domain : uint8_t { kAnchor, kBackup, kHead, kHeader, kRow, kHandover };

// Makes and checks tagged messages: a message followed by its tag.
class Authenticator {
 public:
  // With `next_master`, it tags for the master key in that record, which it must not outlive.
  Authenticator(MasterKeyHolder& holder, std::string store_id, std::string_view next_master = {});

  Result<std::vector<std::string>> tag_each(Domain domain, std::vector<std::string> messages) const;
  Result<std::string> tag(Domain domain, std::string message) const;

  Result<std::vector<bool>> check_each(Domain domain, std::span<const std::string> tagged) const;
  Result<bool> check(Domain domain, const std::string& tagged) const;

 private:
  [[nodiscard]] std::string input_for(Domain domain, std::string_view message) const;

  MasterKeyHolder* holder_;
  std::string store_id_;
  std::string_view next_master_;
};

// The message of a tagged one, which is empty if there is no room for a tag.
std::string_view without_tag(std::string_view tagged);

}  // namespace pudica::store
