// Shares in files: those that a new split slot is written to, and those that holders bring.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cli/core/command.h"
#include "cli/core/json.h"
#include "unseal/slot.h"

namespace pudica::cli {

// Gives `take` each share's line. An error says in which file, and on which of several lines.
Result<> for_each_share_in(const std::string& path,
                           const std::function<Result<>(std::string_view line)>& take);

// --shares, --threshold and --share-folder.
class NewShares {
 public:
  void add_options(Command& command);
  [[nodiscard]] bool is_given() const { return count_ != 0 || threshold_ != 0 || !folder_.empty(); }

  // Checks the options and makes the folder, so that holders are not called in vain.
  [[nodiscard]] Result<unseal::NewSplitSlot> prepare(const std::string& slot) const;

  // The shares are on the disk before `store_slot` makes the store depend on them.
  Result<> write_then(std::span<const unseal::Share> shares,
                      const std::function<Result<>()>& store_slot) const;

  // What was written, for a program and for people.
  [[nodiscard]] Json to_json(const std::string& slot) const;
  [[nodiscard]] std::string advice() const;

 private:
  [[nodiscard]] std::vector<std::string> paths() const;

  uint32_t count_ = 0;
  uint32_t threshold_ = 0;
  std::string folder_;
};

}  // namespace pudica::cli
