// An engine on the calling thread, with a known master key and seeded random bytes.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "engine/engine.h"
#include "reference.h"

struct Outcome {
  pudica_status status;
  reference::Bytes output;

  bool operator==(const Outcome&) const = default;
};

struct Job {
  pudica_operation operation;
  reference::Bytes key;
  reference::Bytes input;
  uint64_t deadline_ns = 0;
};

// Every feature that this CPU has, the default step length, and no transactions.
pudica_settings settings_for(pudica_engine engine);

// Throws unless it is "portable", "avx512" or "avx2".
pudica_engine engine_named(const std::string& name);

class Rig {
 public:
  explicit Rig(const pudica_settings& settings);

  // The key is in the MMX registers only for the length of a call, as tests use x87 code.
  Outcome run(pudica_operation operation, const reference::Bytes& key,
              const reference::Bytes& input, uint64_t deadline_ns = 0);
  std::vector<Outcome> run(const std::vector<Job>& jobs);
  reference::Bytes seal(const reference::Key& key) { return master.seal(key, random); }
  [[nodiscard]] pudica_core* core() const { return core_; }
  [[nodiscard]] const pudica_counters& counters() const { return *pudica_core_counters(core_); }

  reference::Random random{1};
  reference::MasterKey master{reference::random_bytes(random, PUDICA_MASTER_KEY_SIZE)};
  std::function<bool()> before_step;  // False refuses the step.
  std::function<void()> after_step;
  std::function<void()> after_run;  // While the registers still hold a key.
  uint64_t now_ns = 1;              // Only back-offs advance it.

 private:
  struct alignas(PUDICA_CORE_ALIGNMENT) Memory {
    std::array<uint8_t, PUDICA_CORE_SIZE> bytes;
  };

  std::unique_ptr<Memory> memory_ = std::make_unique<Memory>();
  pudica_core* core_;
};
