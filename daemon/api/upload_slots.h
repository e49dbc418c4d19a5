// Lets each identity send only a few large requests at once. HTTP/2 holds the others back at their
// sender, so a client that starts hundreds together is slowed, and not refused.
#pragma once

#include <algorithm>
#include <functional>
#include <list>
#include <map>
#include <string>

namespace pudica::api {

// Not thread-safe.
class UploadSlots {
 public:
  // An upload is known by the address of what starts it.
  using Start = std::function<void()>;

  explicit UploadSlots(size_t slots) : slots_(slots) {}

  // Calls `start`, now or from a later leave().
  void enter(const std::string& identity, const Start& start) {
    Line& line = lines_[identity];
    if (line.started == slots_) {
      line.waiting.push_back(&start);
      return;
    }
    ++line.started;
    start();
  }

  // For an upload that has ended, or that is given up while it waits.
  void leave(const std::string& identity, const Start& start, bool has_started) {
    const auto found = lines_.find(identity);
    Line& line = found->second;
    if (!has_started) {
      line.waiting.erase(std::ranges::find(line.waiting, &start));
    } else if (!line.waiting.empty()) {
      const Start& next = *line.waiting.front();
      line.waiting.pop_front();
      next();
    } else if (--line.started == 0) {
      lines_.erase(found);
    }
  }

 private:
  struct Line {
    size_t started = 0;
    std::list<const Start*> waiting;
  };

  size_t slots_;
  std::map<std::string, Line> lines_;
};

}  // namespace pudica::api
