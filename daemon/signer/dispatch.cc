// Which thread takes what is queued: a worker that is woken for it, or the one that read it.
#include <sched.h>

#include <algorithm>

#include "signer/grouping.h"
#include "signer/signer.h"

namespace pudica {
namespace {

// Long enough to read a run's worth of calls from as many connections.
constexpr std::chrono::microseconds kLongestGathering(200);
// While a reader computes, it reads nothing for the other cores.
constexpr uint64_t kBriefNs = 100'000;
// For a reader on the only core: the dearest task that it takes, how long it waits for the worker's
// group, and how long it computes at a time.
constexpr uint64_t kCheapNs = 250'000;
constexpr std::chrono::nanoseconds kLongestTakeOver(2 * kGroupCostNs);
constexpr std::chrono::milliseconds kLongestStint(10);

}  // namespace

Signer::Gathering::Gathering() { current_ = this; }

Signer::Gathering::~Gathering() {
  let_go();
  current_ = nullptr;
}

void Signer::Gathering::let_go() {
  if (current_ != nullptr && current_->holds_work())
    current_->hand_over(Lock(current_->signer_->mutex_));
}

bool Signer::Gathering::holds(Signer& signer, const Batch& batch) {
  if (!holds_work()) since_ = batch.submitted;
  signer_ = &signer;
  if (signer.is_best_left_to_reader() && (borrowed_ || !signer.cores_[0].lent)) {
    borrow(0);
    return true;
  }
  give_back();
  const bool fills_a_run =
      signer.queue_.size() >= run_width(batch.tasks.back(), signer.traits_.columns);
  const bool awaits_more = signer.urgent_.empty() && (!fills_a_run || signer.is_brief());
  if (!awaits_more || std::ranges::none_of(signer.cores_, &Core::is_idle)) signer_ = nullptr;
  return holds_work();
}

void Signer::Gathering::carry_on() {
  if (!holds_work()) return;
  const Clock::time_point now = Clock::now();
  if (now - since_ < kLongestGathering) return;
  if (!borrowed_) return hand_over(Lock(signer_->mutex_));
  // Computing gets as much of the CPU as reading has had, as it would on a thread of its own.
  const Clock::time_point until = now + std::min<Clock::duration>(now - since_, kLongestStint);
  do {
    finish();
  } while (holds_work() && since_ < until - std::chrono::nanoseconds(kGroupCostNs));
}

// Only on this CPU's core: another's key thread might have to wait for its CPU.
void Signer::Gathering::finish() {
  if (!holds_work()) return;
  Signer& signer = *signer_;
  Lock lock(signer.mutex_);
  if (const size_t own = signer.core_of_this_cpu();
      own < signer.cores_.size() && signer.cores_[own].is_idle() && signer.is_brief()) {
    borrow(own);
  }
  if (!borrowed_) return hand_over(std::move(lock));

  Core& core = signer.cores_[*borrowed_];
  if (core.vacated.wait_for(lock, kLongestTakeOver, [&] { return !core.is_busy(); }) &&
      !core.report.key_lost && (signer.is_brief() || signer.is_best_left_to_reader())) {
    signer.take(*borrowed_, group_);
    signer.wake_workers(std::move(lock));
    current_ = nullptr;  // What a batch's `done` submits is not gathered.
    signer.serve(*borrowed_, group_);
    current_ = this;
    group_.clear();
    lock = Lock(signer.mutex_);
    core.busy_since = Clock::time_point::max();
    if (signer.is_best_left_to_reader()) {
      since_ = Clock::now();
      return;
    }
  }
  hand_over(std::move(lock));
}

void Signer::Gathering::borrow(size_t core) {
  borrowed_ = core;
  signer_->cores_[core].lent = true;
}

void Signer::Gathering::give_back() {
  if (borrowed_) signer_->cores_[*borrowed_].lent = false;
  borrowed_.reset();
}

void Signer::Gathering::hand_over(Lock lock) {
  give_back();
  std::exchange(signer_, nullptr)->wake_workers(std::move(lock));
}

// The daemon's own jobs never depend on a reader, which might be waiting for one of them.
bool Signer::has_work_for_worker(const Core& core) const {
  return !core.report.key_lost && !core.is_busy() &&
         (!urgent_.empty() || (!queue_.empty() && !core.lent));
}

// The cost of another job, such as a search for primes, can be far above its estimate.
bool Signer::suits_a_reader() const {
  return traits_.suits_any_thread && urgent_.empty() && !queue_.empty() &&
         signs_on_a_curve(*queue_.front().task);
}

// Whether a reader may do all that is queued, although other cores could.
bool Signer::is_brief() const { return suits_a_reader() && queue_.cost() <= kBriefNs; }

// If the reader is on the only core, the worker would just take turns with it, and pay for each.
bool Signer::is_best_left_to_reader() const {
  return suits_a_reader() && cores_.size() == 1 && core_of_this_cpu() == 0 &&
         cost_ns(*queue_.front().task) <= kCheapNs;
}

// Past the last core if this CPU does not sign.
size_t Signer::core_of_this_cpu() const {
  const auto cpu_of = [](const Core& core) { return core.report.cpu; };
  return std::ranges::find(cores_, sched_getcpu(), cpu_of) - cores_.begin();
}

// One more than there are runs to make, because a worker's CPU may be busy with other programs.
// This CPU's comes first: it is known to be ours.
void Signer::wake_workers(Lock lock) {
  if (urgent_.empty() && queue_.empty()) return;
  const size_t width = queue_.empty() ? 1 : run_width(*queue_.front().task, traits_.columns);
  const size_t wanted = urgent_.size() + (queue_.size() + width - 1) / width + 1;
  const size_t first = core_of_this_cpu();
  std::vector<Core*> chosen;
  for (size_t i = 0; i < cores_.size() && chosen.size() < wanted; ++i) {
    Core& core = cores_[(first + i) % cores_.size()];
    if (!core.asleep || !has_work_for_worker(core)) continue;
    core.asleep = false;
    chosen.push_back(&core);
  }
  lock.unlock();
  for (Core* core : chosen) core->woken.notify_one();
}

}  // namespace pudica
