// What the signer is asked to do.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "shared/base/deadline.h"

namespace pudica {

struct KeyType;

// An engine record, and what an operation with it has lately cost.
struct SealedKey {
  explicit SealedKey(std::string sealed_record);

  const std::string record;
  const KeyType* const type;  // Null if the record is no signing or import key.
  mutable std::atomic<uint64_t> cost_ns;
};

struct Task {
  pudica_operation operation{};
  std::shared_ptr<const SealedKey> key;
  std::string input;  // An ECDSA signature takes over its memory.
  Result<std::string> output = std::string();
  pudica_status status = PUDICA_OK;  // The engine's verdict, if it is behind an error in `output`.
  Clock::duration busy{0};           // The core's time that it took; zero if it never ran.
};

// Tasks that one client wants done together.
struct Batch {
  std::string client;  // Empty for the daemon itself, which goes first.
  Deadline deadline;
  std::vector<Task> tasks;
  // Called once, on the thread that computed the last task. It must not wait for the signer or the
  // store.
  std::function<void(Batch&)> done;

  // The signer's own.
  Clock::time_point submitted;
  Clock::time_point started;  // When the first task left the queue.
  std::atomic<size_t> unfinished{0};
};

}  // namespace pudica
