#include "signer/signer.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <future>

#include "shared/base/cpus.h"
#include "shared/base/duration.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "shared/key_types/table.h"
#include "signer/errors.h"
#include "signer/grouping.h"

namespace pudica {
namespace {

using std::chrono::nanoseconds;

Error queue_full(nanoseconds retry_after) {
  const auto retry = std::max(std::chrono::ceil<std::chrono::milliseconds>(retry_after),
                              std::chrono::milliseconds(10));
  return {Category::kResourceExhausted, "OVERLOADED",
          cat("the signing cores are overloaded and this caller's queue is full; retry in ",
              format_duration(retry)),
          retry};
}

pudica_job job_for(const Task& task, const Deadline& deadline, std::span<uint8_t> output) {
  const bool has_deadline = deadline.time != Clock::time_point::max();
  const uint64_t deadline_ns = nanoseconds(deadline.time.time_since_epoch()).count();
  return {.operation = task.operation,
          .key_size = static_cast<uint32_t>(task.key->record.size()),
          .input_size = static_cast<uint32_t>(task.input.size()),
          .output_size = static_cast<uint32_t>(output.size()),
          .key = byte_data(task.key->record),
          .input = byte_data(task.input),
          .output = output.data(),
          .deadline_ns = has_deadline ? deadline_ns : 0};
}

}  // namespace

Signer::Signer(Helper& helper, const std::vector<int>& cpus, Clock::duration longest_wait)
    : helper_(helper), traits_(helper.traits()), longest_wait_(longest_wait), cores_(cpus.size()) {
  for (size_t core = 0; core < cpus.size(); ++core) cores_[core].report.cpu = cpus[core];
  for (size_t core = 0; core < cpus.size(); ++core) {
    cores_[core].worker = std::thread([this, core] { work(core); });
  }
}

Signer::~Signer() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  for (Core& core : cores_) core.woken.notify_one();
  for (Core& core : cores_) core.worker.join();
  fail_queued(stopping_error());
}

Result<> Signer::submit(const std::shared_ptr<Batch>& batch) {
  batch->submitted = Clock::now();
  batch->unfinished = batch->tasks.size();
  Lock lock(mutex_);
  if (stopping_) return stopping_error();
  if (working_cores() == 0) return engine_error(PUDICA_KEY_LOST);
  if (batch->client.empty()) {
    for (Task& task : batch->tasks) urgent_.push_back({batch, &task});
  } else {
    PUDICA_TRY(admit(*batch));
    for (Task& task : batch->tasks) queue_.push(batch->client, {batch, &task}, cost_ns(task));
  }
  Gathering* const gathering = batch->client.empty() ? nullptr : Gathering::current_;
  if (gathering == nullptr || !gathering->holds(*this, *batch)) wake_workers(std::move(lock));
  return {};
}

Result<> Signer::admit(const Batch& batch) const {
  const nanoseconds wait(queue_.cost_ahead(batch.client) / working_cores());
  // A batch that would spend most of its time waiting is likely to be computed for nothing.
  const auto allowed = std::min(longest_wait_, (batch.deadline.time - batch.submitted) / 2);
  if ((wait.count() == 0 || wait <= allowed) && queue_.has_room(batch.client, batch.tasks.size())) {
    return {};
  }
  return queue_full(wait / 2);
}

Result<std::string> Signer::run(pudica_operation operation, std::string_view key,
                                std::string_view input) {
  const auto batch = std::make_shared<Batch>();
  batch->tasks.push_back(
      {operation, std::make_shared<SealedKey>(std::string(key)), std::string(input)});
  PUDICA_TRY(submit_and_wait(batch));
  return std::move(batch->tasks[0].output);
}

Result<> Signer::run_jobs(std::span<pudica_job> jobs, std::span<pudica_status> statuses) {
  if (jobs.empty()) return {};
  const auto batch = std::make_shared<Batch>();
  for (const pudica_job& job : jobs) {
    batch->tasks.push_back(
        {static_cast<pudica_operation>(job.operation),
         std::make_shared<SealedKey>(std::string(as_view(job.key, job.key_size))),
         std::string(as_view(job.input, job.input_size))});
  }
  PUDICA_TRY(submit_and_wait(batch));
  for (size_t i = 0; i < jobs.size(); ++i) {
    const Task& task = batch->tasks[i];
    const size_t room = std::exchange(jobs[i].output_size, 0);
    statuses[i] = task.status;
    if (task.status != PUDICA_OK) continue;
    if (!task.output.ok()) return task.output.error();
    if (task.output->size() > room) return engine_error(PUDICA_BAD_REQUEST);
    jobs[i].output_size = task.output->size();
    std::ranges::copy(*task.output, jobs[i].output);
  }
  return {};
}

Result<> Signer::submit_and_wait(const std::shared_ptr<Batch>& batch) {
  const auto finished = std::make_shared<std::promise<void>>();
  const std::future<void> future = finished->get_future();
  batch->done = [finished](Batch&) { finished->set_value(); };
  PUDICA_TRY(submit(batch));
  future.wait();
  return {};
}

void Signer::work(size_t core) {
  const int cpu = cores_[core].report.cpu;
  pthread_setname_np(pthread_self(), cat("pudica-work-", cpu).c_str());
  if (const auto pinned = pin_thread(pthread_self(), cpu); !pinned.ok()) {
    log_error(pinned.error().message);
  }
  Core& own = cores_[core];
  Lock lock(mutex_);
  for (Group group;;) {
    while (!stopping_ && !has_work_for_worker(own)) {
      own.asleep = true;
      own.woken.wait(lock);
    }
    own.asleep = false;
    if (stopping_) return;
    take(core, group);
    wake_workers(std::move(lock));
    serve(core, group);
    group.clear();
    lock = Lock(mutex_);
    own.busy_since = Clock::time_point::max();
    if (own.lent) own.vacated.notify_one();
  }
}

void Signer::serve(size_t core, Group& group) {
  // What nobody will wait for is not computed.
  const Clock::time_point now = Clock::now();
  std::erase_if(group, [now](Ticket& ticket) {
    // An estimate alone never drops a task, or one that is too high could not be corrected.
    const auto needed = std::min(nanoseconds(cost_ns(*ticket.task)), now - ticket.batch->submitted);
    const auto wanted = ticket.batch->deadline.check(now + needed);
    if (!wanted.ok()) finish(ticket, wanted.error());
    return !wanted.ok();
  });
  shed_overtaken(group.empty() ? now : compute(core, group));
}

// Callers who come later may go first, so admission cannot promise a turn. A batch that has waited
// for most of its time is shed while its caller can still hear of it, and a cancelled one lets go
// of its call's memory.
void Signer::shed_overtaken(Clock::time_point now) {
  if (now < next_shedding_.load()) return;
  next_shedding_ = now + std::chrono::milliseconds(20);
  std::unique_lock lock(mutex_);
  Group overtaken = queue_.extract_if([now](const Ticket& ticket) {
    const Batch& batch = *ticket.batch;
    const Deadline& deadline = batch.deadline;
    return (deadline.cancelled && *deadline.cancelled) ||
           (batch.started == Clock::time_point() &&
            (now - batch.submitted) / 3 > deadline.time - now);
  });
  lock.unlock();
  for (Ticket& ticket : overtaken) {
    const Result<> wanted = ticket.batch->deadline.check(now);
    finish(ticket, wanted.ok() ? queue_full((now - ticket.batch->submitted) / 2) : wanted.error());
  }
}

// The task whose turn it is, which must exist, and others of its kind. The caller holds the lock.
void Signer::take(size_t core, Group& group) {
  const Task& first = *(urgent_.empty() ? queue_.front() : urgent_.front()).task;
  const size_t waiting = urgent_.empty() ? queue_.size() : urgent_.size();
  const size_t takers = std::ranges::count_if(
      cores_, [](const Core& other) { return !other.is_busy() && !other.report.key_lost; });
  GroupRule rule(first, run_width(first, traits_.columns), (waiting + takers - 1) / takers);
  const auto joins = [&rule](const Ticket& ticket) { return rule.lets_in(*ticket.task); };
  if (urgent_.empty()) queue_.pop_group(group, rule.most(), kGroupCostNs, joins);
  for (; !urgent_.empty() && group.size() < rule.most() && joins(urgent_.front());
       urgent_.pop_front()) {
    group.push_back(std::move(urgent_.front()));
  }

  const Clock::time_point now = cores_[core].busy_since = Clock::now();
  for (const Ticket& ticket : group) {
    if (ticket.batch->started == Clock::time_point()) ticket.batch->started = now;
  }
}

Clock::time_point Signer::compute(size_t core, Group& group) {
  const std::span<uint8_t> outputs = cores_[core].outputs;
  std::array<pudica_job, Helper::kMaxJobs> jobs{};
  std::array<pudica_status, Helper::kMaxJobs> statuses{};
  for (size_t i = 0; i < group.size(); ++i) {
    jobs[i] = job_for(*group[i].task, group[i].batch->deadline,
                      outputs.subspan(i * PUDICA_OUTPUT_MAX, PUDICA_OUTPUT_MAX));
  }
  const Clock::time_point start = Clock::now();
  const Result<> ran =
      helper_.run(core, {jobs.data(), group.size()}, {statuses.data(), group.size()});
  const Clock::time_point end = Clock::now();
  if (!ran.ok()) {
    for (Ticket& ticket : group) finish(ticket, ran.error());
    return end;
  }
  account(core, group, end - start);

  Group unfinished;
  for (size_t i = 0; i < group.size(); ++i) {
    if (statuses[i] == PUDICA_OK) {
      Task& task = *group[i].task;
      std::string output = task.operation == PUDICA_ECDSA ? std::move(task.input) : std::string();
      output = as_view(jobs[i].output, jobs[i].output_size);
      explicit_bzero(jobs[i].output, jobs[i].output_size);  // It may be a decryption.
      finish(group[i], std::move(output));
    } else if (statuses[i] == PUDICA_KEY_LOST) {
      unfinished.push_back(std::move(group[i]));
    } else {
      group[i].task->status = statuses[i];
      finish(group[i], engine_error(statuses[i]));
    }
  }
  if (!unfinished.empty()) lose_key(core, unfinished);
  return end;
}

void Signer::account(size_t core, const Group& group, Clock::duration busy) {
  std::array<const Task*, Helper::kMaxJobs> tasks{};
  for (size_t i = 0; i < group.size(); ++i) {
    group[i].task->busy = busy / group.size();
    tasks[i] = group[i].task;
  }
  const size_t width = run_width(*tasks[0], traits_.columns);
  learn_costs({tasks.data(), group.size()}, busy);
  const auto counters = helper_.counters(core);

  const std::lock_guard lock(mutex_);
  CoreReport& report = cores_[core].report;
  report.operations += group.size();
  ++report.groups;
  report.busy += busy;
  if (!counters.ok()) return;
  const uint64_t taken = counters->step_cycles - report.counters.step_cycles;
  const uint64_t planned = counters->planned_cycles - report.counters.planned_cycles;
  report.counters = *counters;
  // The jobs of a search for primes differ too much to be compared.
  if (taken == 0 || planned == 0 || group[0].task->operation == PUDICA_GENERATE) return;
  // Nor is a run like one with more or fewer jobs.
  const int last_run = static_cast<int>((group.size() - 1) % width);
  cores_[core].meter.add(kind_of(*tasks[0]) << 8 | last_run,
                         static_cast<double>(taken) / static_cast<double>(planned));
  report.step_slowdown = cores_[core].meter.slowdown();
}

void Signer::lose_key(size_t core, Group& unfinished) {
  log_error(cat("CPU ", cores_[core].report.cpu,
                " has lost the master key and signs no more; run `pudica unseal`"));
  std::unique_lock lock(mutex_);
  cores_[core].report.key_lost = true;
  urgent_.insert(urgent_.begin(), unfinished.begin(), unfinished.end());
  const bool last = working_cores() == 0;
  wake_workers(std::move(lock));
  if (last) fail_queued(engine_error(PUDICA_KEY_LOST));
}

void Signer::fail_queued(const Error& error) {
  std::deque<Ticket> tickets;
  {
    const std::lock_guard lock(mutex_);
    tickets.swap(urgent_);
    while (!queue_.empty()) tickets.push_back(queue_.pop());
  }
  for (Ticket& ticket : tickets) finish(ticket, error);
}

void Signer::finish(Ticket& ticket, Result<std::string> output) {
  ticket.task->output = std::move(output);
  Batch& batch = *ticket.batch;
  if (--batch.unfinished == 0) std::exchange(batch.done, nullptr)(batch);
}

Result<> Signer::require(const KeyType& type) const {
  return type.needs == 0 ? Result<>() : require(static_cast<pudica_ability>(type.needs));
}

void Signer::forget_lost_keys() {
  Lock lock(mutex_);
  for (Core& core : cores_) core.report.key_lost = false;
  wake_workers(std::move(lock));
}

size_t Signer::working_cores() const {
  return std::ranges::count_if(cores_, [](const Core& core) { return !core.report.key_lost; });
}

bool Signer::has_working_core() const {
  const std::lock_guard lock(mutex_);
  return working_cores() > 0;
}

Clock::duration Signer::longest_stall() const {
  const std::lock_guard lock(mutex_);
  const Clock::time_point now = Clock::now();
  Clock::time_point since = now;
  for (const Core& core : cores_) since = std::min(since, core.busy_since);
  return now - since;
}

size_t Signer::queue_depth() const {
  const std::lock_guard lock(mutex_);
  return urgent_.size() + queue_.size();
}

std::vector<CoreReport> Signer::cores() const {
  std::vector<CoreReport> reports;
  {
    const std::lock_guard lock(mutex_);
    for (const Core& core : cores_) reports.push_back(core.report);
  }
  for (size_t core = 0; core < reports.size(); ++core) {
    if (const auto live = helper_.counters(core); live.ok()) reports[core].counters = *live;
  }
  return reports;
}

}  // namespace pudica
