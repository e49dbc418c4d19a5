// The shares that have come so far for one header.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "unseal/shamir.h"
#include "unseal/share.h"
#include "unseal/slot.h"
#include "unseal/slot_secret.h"

namespace pudica::unseal {

class Quorum {
 public:
  explicit Quorum(std::string_view header);

  // Takes a share's line. One that is mistyped, repeated or foreign is named as such, and changes
  // nothing. The first share decides the slot.
  Result<> add(std::string_view line, std::optional<uint32_t> uid = {});

  [[nodiscard]] const std::string& store() const { return store_; }  // as shares name it
  [[nodiscard]] bool has_split_slot() const { return unseal::has_split_slot(slots_); }
  [[nodiscard]] bool has_only_split_slots() const;
  [[nodiscard]] bool is_empty() const { return given_.empty(); }
  [[nodiscard]] bool is_complete() const;
  // "slot 'shares' needs 3 shares, and has 2 (numbers 1, 4)"
  [[nodiscard]] std::string progress() const;

  // Fails unless it is complete.
  [[nodiscard]] Result<SlotSecret> combine() const;

 private:
  Result<size_t> slot_of(const Share& share) const;

  std::string store_;
  std::vector<SlotInfo> slots_;
  size_t chosen_ = 0;  // once there is a share
  std::vector<Point> points_;
  std::vector<GivenShare> given_;
};

}  // namespace pudica::unseal
