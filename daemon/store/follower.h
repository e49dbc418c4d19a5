// Keeps a node up to date with its shared store, on a thread of its own.
#pragma once

#include <chrono>
#include <thread>

#include "store/ledger.h"

namespace pudica::store {

class Follower {
 public:
  // A watch can fail in silence, so the head is read this often in any case.
  static constexpr std::chrono::milliseconds kHeartbeat{500};

  explicit Follower(Ledger& ledger)
      : backend_(*ledger.shared()), thread_([this, &ledger](const std::stop_token& stop) {
          for (; !stop.stop_requested(); backend_.wait_for_change(kHeartbeat)) {
            static_cast<void>(ledger.follow());  // It logs and remembers its own failures.
          }
        }) {}
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;

  ~Follower() {
    thread_.request_stop();
    backend_.shut_down();
  }

 private:
  SharedBackend& backend_;
  std::jthread thread_;
};

}  // namespace pudica::store
