// The signing cores: a pinned worker for each, fed from one fair queue.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "shared/base/deadline.h"
#include "shared/base/fair_queue.h"
#include "signer/helper.h"
#include "signer/slowdown.h"
#include "signer/task.h"

namespace pudica {

struct CoreReport {
  int cpu = 0;
  bool key_lost = false;
  uint64_t operations = 0;
  uint64_t groups = 0;
  Clock::duration busy{0};
  double step_slowdown = 1;
  pudica_counters counters{};
};

// Safe to call from any thread.
class Signer {
  struct Ticket {
    std::shared_ptr<Batch> batch;
    Task* task;
  };
  using Group = std::vector<Ticket>;

 public:
  static constexpr size_t kQueueCapacity = 16384;  // tasks

  // For a thread that reads requests, so that those that have arrived together reach a core
  // together. While this exists, cheap work that the thread submits is queued but wakes no worker,
  // who would take the first request alone. The thread must then read only what has arrived
  // already, and never wait for more.
  class Gathering {
   public:
    Gathering();
    Gathering(const Gathering&) = delete;
    Gathering& operator=(const Gathering&) = delete;
    ~Gathering();

    [[nodiscard]] bool holds_work() const { return signer_ != nullptr; }

    // Call it after each piece of other work. It acts if that has gone on for long.
    void carry_on();

    // Call it when nothing more has arrived. If this thread's CPU is a signing core, the thread may
    // compute a short group itself, which saves the way to a worker and back. It may hold more
    // then.
    void finish();

    // Any thread calls this before it waits for the store, so that no core waits with it.
    static void let_go();

   private:
    friend class Signer;

    // For a batch that was just queued. It and its caller have the signer's lock.
    bool holds(Signer& signer, const Batch& batch);
    void borrow(size_t core);
    void give_back();
    void hand_over(std::unique_lock<std::mutex> lock);

    static inline thread_local Gathering* current_ = nullptr;
    Signer* signer_ = nullptr;
    std::optional<size_t> borrowed_;
    Clock::time_point since_;
    Group group_;  // kept for its capacity
  };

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
  using Lock = std::unique_lock<std::mutex>;
  struct Core {
    [[nodiscard]] bool is_busy() const { return busy_since != Clock::time_point::max(); }
    [[nodiscard]] bool is_idle() const { return asleep && !lent && !report.key_lost; }

    CoreReport report;
    SlowdownMeter meter;
    Clock::time_point busy_since = Clock::time_point::max();
    bool asleep = false;  // Its worker waits, and nobody has woken it.
    bool lent = false;    // A gathering thread serves the fair queue in its worker's place.
    std::condition_variable woken;
    std::condition_variable vacated;  // by its worker, while it is lent
    std::vector<uint8_t> outputs = std::vector<uint8_t>(Helper::kMaxJobs * PUDICA_OUTPUT_MAX);
    std::thread worker;
  };

  Result<> submit_and_wait(const std::shared_ptr<Batch>& batch);
  [[nodiscard]] bool has_work_for_worker(const Core& core) const;
  [[nodiscard]] bool suits_a_reader() const;
  [[nodiscard]] bool is_brief() const;
  [[nodiscard]] bool is_best_left_to_reader() const;
  [[nodiscard]] size_t core_of_this_cpu() const;
  // Lets go of the lock.
  void wake_workers(Lock lock);
  void work(size_t core);
  void shed_overtaken(Clock::time_point now);
  void take(size_t core, Group& group);
  void serve(size_t core, Group& group);
  // Returns when the core was done.
  Clock::time_point compute(size_t core, Group& group);
  void account(size_t core, const Group& group, Clock::duration busy);
  void lose_key(size_t core, Group& unfinished);
  void fail_queued(const Error& error);
  [[nodiscard]] Result<> admit(const Batch& batch) const;
  [[nodiscard]] size_t working_cores() const;
  static void finish(Ticket& ticket, Result<std::string> output);

  Helper& helper_;
  const HelperTraits traits_;
  const Clock::duration longest_wait_;
  mutable std::mutex mutex_;
  std::vector<Core> cores_;
  std::deque<Ticket> urgent_;  // The daemon's own jobs, and those that a core handed back.
  FairQueue<Ticket> queue_{kQueueCapacity};
  std::atomic<Clock::time_point> next_shedding_{};
  bool stopping_ = false;
};

}  // namespace pudica
