// A queue of lines, of any length.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "shared/base/file.h"

namespace pudica::audit {

// It keeps a few mebibytes in memory, and the rest in a temporary file without a name.
class Spool {
 public:
  // `line` has no newline. `number` comes out with it.
  Result<> push(uint64_t number, std::string_view line);

  struct Entry {
    uint64_t number = 0;
    std::string_view line;  // It lasts until the next call.
  };
  // Takes the first, unless there is none or its number is above `most`.
  Result<std::optional<Entry>> pop_up_to(uint64_t most);

 private:
  Result<> write_tail();
  Result<> refill_head();

  std::string head_;
  size_t taken_ = 0;  // of the head
  Fd file_;
  off_t read_at_ = 0;
  std::deque<size_t> blocks_;  // the sizes of those that wait in the file
  std::string tail_;
};

}  // namespace pudica::audit
