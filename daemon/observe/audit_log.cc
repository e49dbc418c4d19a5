#include "observe/audit_log.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "observe/audit_chain.h"
#include "observe/audit_retention.h"
#include "observe/refusal_sums.h"
#include "shared/base/deadline.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica::observe {
namespace {

using Lock = std::unique_lock<std::mutex>;

constexpr std::chrono::milliseconds kSyncPeriod{500};
constexpr std::chrono::hours kPrunePeriod{1};
constexpr size_t kLongestBacklog = 4096;

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// Two threads tend the log, so that a checkpoint that waits for the signer never delays a sync.
// Both sleep while nothing happens.
class FolderLog final : public AuditLog {
 public:
  FolderLog(AuditOptions options, SignCheckpoint sign, AuditChain chain)
      : options_(std::move(options)), sign_(std::move(sign)), chain_(std::move(chain)) {}

  Result<> start() {
    audit::RecordBody body("start");
    body.add("host", host_name()).add("version", PUDICA_VERSION).add("torn", chain_.torn_record());
    Lock lock(mutex_);
    PUDICA_TRY(chain_.append({&body, 1}, audit::record_time_now()));
    note_written();
    syncer_ = std::thread([this] { keep_synced(); });
    notary_ = std::thread([this] { keep_signed(); });
    return {};
  }

  ~FolderLog() override {
    if (!syncer_.joinable()) return;
    Lock lock(mutex_);
    stopping_ = true;
    lock.unlock();
    changed_.notify_all();
    syncer_.join();
    notary_.join();

    lock.lock();
    recover(lock);
    write_sums(Clock::time_point::max());
    write_or_keep(audit::RecordBody("stop"));
    if (!sync(lock).ok()) log_error(cat(backlog_.size(), " audit records were never written"));
    lock.unlock();
    warn_if_failed(checkpoint());
  }

  Result<> writable() const override {
    if (!failing_.load(std::memory_order_relaxed)) return {};
    return Error{Category::kUnavailable, "AUDIT_FAILED",
                 "the daemon cannot write its audit log; its operator must free or mend that disk",
                 std::chrono::seconds(1)};
  }

  Result<> record_uses(std::span<const audit::Event> events) override {
    std::vector<audit::RecordBody> bodies;
    bodies.reserve(events.size());
    for (const audit::Event& event : events) bodies.emplace_back("use", event);
    const Lock lock(mutex_);
    return write(bodies);
  }

  Result<> record_management(const audit::Event& event) override {
    audit::RecordBody body("management", event);
    Lock lock(mutex_);
    write_or_keep(std::move(body));
    return sync(lock);
  }

  void record_refusal(const audit::Event& event) override {
    const Lock lock(mutex_);
    const Clock::time_point now = Clock::now();
    if (sums_.add(event, now)) write_sums(now);
  }

  Result<> checkpoint() override {
    Lock lock(mutex_);
    write_sums(Clock::time_point::max());
    lock.unlock();
    return sign_head();
  }

  [[nodiscard]] AuditReport report() const override {
    Lock lock(mutex_);
    AuditReport report = totals_;
    report.writable = !failing_;
    report.last_sequence = chain_.head().sequence;
    report.written_bytes = chain_.written_bytes();
    if (uncovered_since_) report.uncovered_seconds = to_seconds(Clock::now() - *uncovered_since_);
    lock.unlock();
    measure_folder(options_.path, report);
    return report;
  }

 private:
  // From here to keep_synced, the caller holds `mutex_`.

  [[nodiscard]] bool file_is_full() const { return chain_.file_size() / 1024 >= options_.file_kib; }

  Result<> fail_on(const Result<>& result) {
    if (result.ok()) return {};
    ++totals_.write_failures;
    if (!failing_.exchange(true)) {
      failure_ = result.error().message;
      log_error(cat("signing stops until the audit log can be written: ", failure_));
      changed_.notify_all();
    }
    return writable();
  }

  void note_written() {
    if (!unsynced_ || !uncovered_since_ || file_is_full()) changed_.notify_all();
    unsynced_ = true;
    if (!uncovered_since_) uncovered_since_ = Clock::now();
  }

  Result<> write(std::span<const audit::RecordBody> bodies) {
    PUDICA_TRY(writable());
    if (bodies.empty()) return {};
    PUDICA_TRY(fail_on(chain_.append(bodies, audit::record_time_now())));
    note_written();
    return {};
  }

  // For what has happened whether or not it can be written.
  void write_or_keep(audit::RecordBody body) {
    if (write({&body, 1}).ok()) return;
    if (backlog_.size() == kLongestBacklog) {
      ++lost_records_;
      return;
    }
    body.add("happened", audit::record_time_now());
    backlog_.push_back(std::move(body));
  }

  void write_sums(Clock::time_point now) {
    if (failing_) return;  // They go on growing in place.
    for (audit::RecordBody& body : sums_.take_due(now)) write_or_keep(std::move(body));
  }

  // Lets go of the lock while the disk works.
  Result<> sync_file(Lock& lock) {
    const std::shared_ptr<const Fd> file = chain_.file();
    lock.unlock();
    const Result<> synced = sync_audit_file(*file);
    lock.lock();
    return synced;
  }

  Result<> sync(Lock& lock) {
    PUDICA_TRY(writable());
    unsynced_ = false;
    PUDICA_TRY(fail_on(sync_file(lock)));
    return writable();  // The kernel tells only one of two threads that a sync failed.
  }

  Result<> rotate_if_due() {
    if (!file_is_full() && !chain_.displaced()) return {};
    PUDICA_TRY(chain_.rotate());
    prune_due_ = true;
    changed_.notify_all();
    return {};
  }

  void recover(Lock& lock) {
    if (!failing_ || !sync_file(lock).ok() || !rotate_if_due().ok()) return;
    std::vector<audit::RecordBody> bodies = backlog_;
    bodies.emplace_back("resume").add("detail", failure_).add("lost", lost_records_);
    if (!chain_.append(bodies, audit::record_time_now()).ok()) return;
    backlog_.clear();
    lost_records_ = 0;
    failing_ = false;
    note_written();
    log_info("the audit log can be written again");
  }

  void keep_synced() {
    Lock lock(mutex_);
    while (true) {
      // Another thread may have synced the records that filled the file.
      changed_.wait(lock, [&] {
        return stopping_ || unsynced_ || file_is_full() || failing_ || !sums_.empty();
      });
      changed_.wait_for(lock, kSyncPeriod,
                        [&] { return stopping_ || (file_is_full() && !failing_); });
      if (stopping_) return;
      recover(lock);
      write_sums(Clock::now());
      if (unsynced_) static_cast<void>(sync(lock));
      if (!failing_) static_cast<void>(fail_on(rotate_if_due()));
    }
  }

  void keep_signed() {
    const std::chrono::seconds period(options_.checkpoint_seconds);
    Lock lock(mutex_);
    while (true) {
      const bool idle = !changed_.wait_for(
          lock, kPrunePeriod, [&] { return stopping_ || prune_due_ || uncovered_since_; });
      if (!idle) changed_.wait_for(lock, period, [&] { return stopping_ || prune_due_; });
      if (stopping_) return;
      prune_due_ = false;
      lock.unlock();
      Result<> tended = sign_head();
      if (tended.ok()) tended = prune();
      warn_if_failed(tended);
      lock.lock();
    }
  }

  Result<> sign_head() {
    const Lock one_at_a_time(signing_mutex_);
    Lock lock(mutex_);
    PUDICA_TRY(writable());
    if (!uncovered_since_) return {};
    const audit::ChainHead covered = chain_.head();
    const Clock::time_point begun = Clock::now();
    const std::string time = audit::record_time_now();
    lock.unlock();

    const std::string signature =
        PUDICA_TRY(sign_(sha256(audit::checkpoint_statement(covered, time))));
    const audit::RecordBody body = audit::checkpoint_body(covered, signature);

    lock.lock();
    PUDICA_TRY(writable());
    const bool covers_all = chain_.head().sequence == covered.sequence;
    PUDICA_TRY(fail_on(chain_.append({&body, 1}, time)));
    uncovered_since_ = covers_all ? std::nullopt : std::optional(begun);
    PUDICA_TRY(sync(lock));
    totals_.checkpoint_sequence = covered.sequence;
    return {};
  }

  // A file goes only once a signed record says so: that tells pruning from theft.
  Result<> prune() {
    const ExpiredFiles expired = PUDICA_TRY(find_expired_files(options_));
    if (expired.paths.empty()) return {};
    Lock lock(mutex_);
    if (expired.last_sequence != announced_prune_) {
      audit::RecordBody body("prune");
      PUDICA_TRY(write({&body.add("through", expired.last_sequence), 1}));
      announced_prune_ = expired.last_sequence;
    }
    lock.unlock();
    PUDICA_TRY(sign_head());
    for (const std::string& path : expired.paths) {
      if (unlink(path.c_str()) != 0) {
        const int cause = errno;
        return system_error(cat("cannot prune ", quote(path)), cause);
      }
      const Lock counting(mutex_);
      ++totals_.pruned_files;
    }
    return {};
  }

  // Once for each cause. Being sealed is no fault, and a failed write was logged already.
  void warn_if_failed(const Result<>& result) {
    const std::string cause = result.ok() ? "" : result.error().message;
    if (std::exchange(last_warning_, cause) == cause || result.ok()) return;
    const std::string& reason = result.error().reason;
    if (reason == "SEALED" || reason == "AUDIT_FAILED") return;
    log_warning(cat("the audit log gets no checkpoint or pruning: ", cause));
  }

  const AuditOptions options_;
  const SignCheckpoint sign_;

  std::mutex signing_mutex_;  // taken before `mutex_`
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  AuditChain chain_;
  RefusalSums sums_;
  AuditReport totals_;
  bool unsynced_ = false;
  std::optional<Clock::time_point> uncovered_since_;
  bool prune_due_ = false;
  uint64_t announced_prune_ = 0;
  bool stopping_ = false;

  std::atomic<bool> failing_{false};
  std::string failure_;
  std::vector<audit::RecordBody> backlog_;
  uint64_t lost_records_ = 0;

  std::string last_warning_;  // the notary's own
  std::thread syncer_;
  std::thread notary_;
};

}  // namespace

Result<std::unique_ptr<AuditLog>> AuditLog::open(const AuditOptions& options, SignCheckpoint sign) {
  if (options.file_kib == 0 || options.checkpoint_seconds == 0 ||
      options.checkpoint_seconds > 3600) {
    return Error{Category::kInvalidArgument, "BAD_CONFIG",
                 "audit.file_kib must be at least 1, and audit.checkpoint_seconds from 1 to 3600"};
  }
  auto log = std::make_unique<FolderLog>(options, std::move(sign),
                                         PUDICA_TRY(AuditChain::open(options.path)));
  PUDICA_TRY(log->start());
  return log;
}

}  // namespace pudica::observe
