// The connections to the metrics port. Anyone may open one, so none may keep another out: a new one
// is always let in, and an old one is dropped to make room.
#pragma once

#include <list>
#include <optional>
#include <string>

#include "observe/metrics.h"
#include "shared/base/deadline.h"

namespace pudica::observe {

// Not thread-safe. To drop a connection is to shut its socket down, so that its owner closes it.
class HttpConnections {
 public:
  static constexpr size_t kMost = 128;
  static constexpr std::chrono::seconds kLifetime{10};

  explicit HttpConnections(Metrics& metrics) : metrics_(metrics) {}

  void add(int socket);
  void note_request(int socket);
  void remove(int socket);

  // Returns when to call it again, or nothing if no connection is left.
  std::optional<Clock::time_point> drop_overdue();

 private:
  struct Connection {
    int socket;
    std::string peer;
    Clock::time_point deadline;
    bool has_asked = false;
  };
  using List = std::list<Connection>;

  List::iterator least_deserving();
  void drop(List::iterator connection, std::string_view limit);

  Metrics& metrics_;
  List open_;  // the oldest first
};

}  // namespace pudica::observe
