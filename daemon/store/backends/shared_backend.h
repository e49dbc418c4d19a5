// A backend that several daemons use at once.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

#include "store/core/backend.h"

namespace pudica::store {

// It numbers its states, and can read any recent one.
class SharedBackend : public Backend {
 public:
  struct State {
    int64_t revision = 0;
    std::string head;
  };

  SharedBackend* shared() override { return this; }

  // Keeps this backend's own reads at `revision`, whatever other nodes write, until the next call
  // or commit. Before the first call, they see the newest entries.
  virtual void read_at(int64_t revision) = 0;

  // The rest are safe to call from any thread.

  // With every commit that any node has seen acknowledged.
  virtual Result<State> newest() = 0;

  virtual std::unique_ptr<View> view_at(int64_t revision) = 0;

  // The revision that gave the entry this value, or 0 if it now has another.
  virtual Result<int64_t> revision_of(const std::string& name, std::string_view value) = 0;

  // Returns once the head may have changed since the last call, or after `longest`.
  virtual void wait_for_change(std::chrono::milliseconds longest) = 0;

  // Makes every wait end soon, from now on.
  virtual void shut_down() = 0;
};

}  // namespace pudica::store
