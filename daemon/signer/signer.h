// The signing cores: a pinned worker for each, fed from one fair queue.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "shared/base/deadline.h"
#include "shared/base/fair_queue.h"
#include "signer/helper.h"
#include "signer/slowdown.h"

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
  std::string input;
  Result<std::string> output = std::string();
  pudica_status status = PUDICA_OK;  // The engine's verdict, if it is behind an error in `output`.
  Clock::duration busy{0};           // The core's time that it took; zero if it never ran.
};

// Tasks that one client wants done together.
struct Batch {
  std::string client;  // Empty for the daemon itself, which goes first.
  Deadline deadline;
  std::vector<Task> tasks;
  // Called once, on a worker, when every task has its output. It must not wait for the signer or
  // the store.
  std::function<void(Batch&)> done;

  // The signer's own.
  Clock::time_point submitted;
  Clock::time_point started;  // When the first task left the queue.
  std::atomic<size_t> unfinished{0};
};

struct CoreReport {
  int cpu = 0;
  bool key_lost = false;
  uint64_t operations = 0;
  Clock::duration busy{0};
  double step_slowdown = 1;
  pudica_counters counters{};
};

// Safe to call from any thread.
class Signer {
 public:
  static constexpr size_t kQueueCapacity = 16384;  // tasks

  // Core i of `helper` is cpus[i]. A client whose next batch would wait longer than `longest_wait`
  // is turned away.
  Signer(Helper& helper, const std::vector<int>& cpus, Clock::duration longest_wait);
  // Fails what is still queued.
  ~Signer();

  // Queues a batch of at least one task, or sheds it at once and never calls `done`.
  Result<> submit(const std::shared_ptr<Batch>& batch);

  // Runs one job of the daemon's own ahead of the queue, and waits for it. `key` may be empty.
  Result<std::string> run(pudica_operation operation, std::string_view key, std::string_view input);

  // The same for jobs whose statuses the caller judges itself. An error stands for all of them.
  Result<> run_jobs(std::span<pudica_job> jobs, std::span<pudica_status> statuses);

  // Fails, saying how to load the new module, if the one that is loaded cannot do that.
  Result<> require(pudica_ability ability) const {
    return require_ability(helper_.abilities(), ability);
  }

  // The same, if it does not know keys of this type.
  Result<> require(const KeyType& type) const;

  // Gives the cores that lost the master key another try. Call it when the key was loaded again.
  void forget_lost_keys();

  [[nodiscard]] std::vector<CoreReport> cores() const;
  [[nodiscard]] size_t queue_depth() const;
  [[nodiscard]] bool has_working_core() const;
  // How long the slowest worker has been at its present group.
  [[nodiscard]] Clock::duration longest_stall() const;

 private:
  struct Ticket {
    std::shared_ptr<Batch> batch;
    Task* task;
  };
  using Group = std::vector<Ticket>;
  struct Core {
    CoreReport report;
    SlowdownMeter meter;
    Clock::time_point busy_since = Clock::time_point::max();
    std::thread worker;
  };

  Result<> submit_and_wait(const std::shared_ptr<Batch>& batch);
  void work(size_t core);
  void shed_overtaken(Clock::time_point now);
  bool take(size_t core, Group& group);
  void compute(size_t core, Group& group, std::span<uint8_t> scratch);
  void account(size_t core, const Group& group, Clock::duration busy);
  void lose_key(size_t core, Group& unfinished);
  void fail_queued(const Error& error);
  [[nodiscard]] Result<> admit(const Batch& batch) const;
  [[nodiscard]] size_t working_cores() const;
  static void finish(Ticket& ticket, Result<std::string> output);

  Helper& helper_;
  const Clock::duration longest_wait_;
  mutable std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable key_returned_;
  std::vector<Core> cores_;
  std::deque<Ticket> urgent_;  // The daemon's own jobs, and those that a core handed back.
  FairQueue<Ticket> queue_{kQueueCapacity};
  std::atomic<Clock::time_point> next_shedding_{};
  bool stopping_ = false;
};

}  // namespace pudica
