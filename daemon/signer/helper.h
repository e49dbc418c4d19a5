// The holder of the master key: the kernel module, or key threads of this process.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/engine.h"
#include "shared/base/abilities.h"
#include "shared/base/result.h"

namespace pudica {

enum class MasterKeyHome : uint8_t { kUserRegisters, kDebugRegisters };

// How well a step is protected. It never says more than is in force.
struct Protection {
  bool operator==(const Protection&) const = default;

  MasterKeyHome master_key = MasterKeyHome::kUserRegisters;
  bool registers_only = false;
  bool transactional = false;
  bool virtualized = false;
};

// What an operator may name besides a pudica_engine.
inline constexpr uint32_t kBestEngine = 0;
inline constexpr uint32_t kBestRegisterEngine = UINT32_MAX;

// What the operator asks of a backend. A backend that cannot give the engine named fails to open.
struct HelperOptions {
  std::vector<int> cpus;  // Ascending and not empty. Core i of the helper is cpus[i].
  uint32_t engine = kBestEngine;
  bool transactions = true;  // Use them where they work.
  uint32_t step_us = PUDICA_DEFAULT_STEP_US;
  uint32_t abort_limit = PUDICA_DEFAULT_ABORT_LIMIT;
  bool fixed_steps = false;
};

inline constexpr size_t kStoreIdSize = 16;

struct HelperState {
  bool sealed = true;
  std::string store_id;         // kStoreIdSize bytes; empty while sealed.
  pudica_master_info master{};  // Zero while sealed.
  Protection protection;
  uint32_t engine = 0;  // A pudica_engine.
};

// What the signer may count on.
struct HelperTraits {
  size_t columns = 1;  // So many adjacent signatures on one curve take little longer than one.
  // run() needs no pinned caller, and never waits out another program's use of the cache.
  bool suits_any_thread = false;
};

// Every call is safe from any thread, and those for one core take turns.
class Helper {
 public:
  // The most jobs that one call of run() takes.
  static constexpr size_t kMaxJobs = 32;

  virtual ~Helper() = default;

  // Runs the jobs in order on `core`, and gives each its status. The calling thread is pinned to
  // that core's CPU, unless traits() lets it off. An error (SEALED, or a failure of the helper
  // itself) stands for all the jobs.
  virtual Result<> run(size_t core, std::span<pudica_job> jobs,
                       std::span<pudica_status> statuses) = 0;

  // Loads the master key from the first PUDICA_MASTER_KEY_SIZE bytes of the memfd `page` on every
  // core, and checks it against `master`. The caller wipes the page. Fails, and changes nothing, if
  // a key is held already. Only the user backend has this: the module gets its key from the
  // process that unseals.
  virtual Result<> load(int page, std::string_view store_id, const pudica_master_info& master) = 0;

  // Runs PUDICA_SWITCH with this next-master record on every core.
  virtual Result<> switch_master_key(std::string_view next_master_record) = 0;

  // Forgets the master key on every core. Succeeds if there is none.
  virtual Result<> wipe() = 0;

  virtual Result<HelperState> state() = 0;

  [[nodiscard]] virtual HelperTraits traits() const { return {}; }

  // pudica_ability bits. Only a module that was loaded before an upgrade lacks any.
  [[nodiscard]] virtual uint32_t abilities() const { return PUDICA_ABILITIES; }

  // Jobs run under this master key and no other. Only the module's can be replaced from outside.
  virtual void expect(const pudica_master_info& /*master*/) {}

  // Does not wait for a running job.
  virtual Result<pudica_counters> counters(size_t core) = 0;
};

}  // namespace pudica
