#include "observe/audit_log.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>

#include "observe/audit_history.h"
#include "observe/audit_rations.h"
#include "observe/audit_summaries.h"
#include "observe/audit_writer.h"
#include "observe/refusal_sums.h"
#include "shared/base/deadline.h"
#include "shared/base/log.h"
#include "shared/base/text.h"

namespace pudica::observe {
namespace {

using Lock = std::unique_lock<std::mutex>;

constexpr std::chrono::milliseconds kTendPeriod{500};
constexpr std::chrono::hours kPrunePeriod{1};
constexpr std::chrono::seconds kPruneRetryPeriod{5};  // A try may read a whole file.
constexpr size_t kMostSummaries = 1024;               // that wait to be written

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

// Two threads tend the log, so that a checkpoint that waits for the signer never delays a sync.
class FolderLog final : public AuditLog {
 public:
  FolderLog(AuditOptions options, SignCheckpoint sign, AuditPublicKey public_key, Fd folder_lock,
            AuditChain chain, audit::RecordBody start)
      : options_(std::move(options)),
        sign_(std::move(sign)),
        writer_(options_, std::move(folder_lock), std::move(chain)),
        noted_(writer_.chain().head().sequence),
        history_(options_, sign_, std::move(public_key)) {
    start.add("host", host_name()).add("version", PUDICA_VERSION);
    start.add("torn", writer_.chain().torn_record());
    static_cast<void>(writer_.write_or_keep(std::move(start)));
    note_written();
    measure_history();
    syncer_ = std::thread([this] { keep_synced(); });
    notary_ = std::thread([this] { keep_signed(); });
  }

  ~FolderLog() override {
    Lock lock(mutex_);
    stopping_ = true;
    lock.unlock();
    changed_.notify_all();
    syncer_.join();
    notary_.join();

    lock.lock();
    writer_.tend();
    write_sums(Clock::time_point::max());
    // Uses whose results have been given out are worth the reserve.
    for (audit::RecordBody& body : summaries_.take()) unwritten_sums_.push_back(std::move(body));
    static_cast<void>(writer_.write_from_reserve(unwritten_sums_, audit::record_time_now()));
    if (!writer_.write_or_keep(audit::RecordBody("stop")).ok()) {
      log_error(cat(writer_.waiting(), " audit records were never written"));
    }
    note_written();
    static_cast<void>(sync(lock));
    lock.unlock();
    warn_if_failed(sign_head());
  }

  Result<> writable() const override { return writer_.writable(); }

  Result<> admit_management(std::string_view who) override {
    PUDICA_TRY(writable());
    const Lock lock(mutex_);
    return history_full_ ? rations_.take(who, 1, Clock::now()) : Result<>();
  }

  Result<> record_uses(std::span<const audit::Event> events) override {
    std::vector<audit::RecordBody> bodies;
    UseSummaries summed;
    uint64_t kept = 0;
    const audit::Event* last = nullptr;
    for (const audit::Event& event : events) {
      if (!event.approval.empty() || names_key(options_.keep_uses, event.key)) {
        ++kept;
      } else if (names_key(options_.summarize_uses, event.key) && event.outcome == "OK") {
        summed.add(event);
        continue;
      }
      if (last == nullptr || !bodies.back().repeat(*last, event)) bodies.emplace_back("use", event);
      last = &event;
    }

    const Lock lock(mutex_);
    if (kept > 0) {
      if (history_full_) PUDICA_TRY(rations_.take(events[0].who, kept, Clock::now()));
      writer_.mark_for_history();
    }
    PUDICA_TRY(writer_.write(bodies));
    if (summed.size() > 0) {
      if (summaries_.size() == 0) summaries_due_ = Clock::now() + checkpoint_period();
      summaries_.merge(std::move(summed));
      if (summaries_.size() >= kMostSummaries) write_summaries();
    }
    note_written();
    return {};
  }

  Result<> record_lasting(std::vector<audit::RecordBody> records) override {
    Lock lock(mutex_);
    write_summaries();  // A key's uses come before the change that stops it.
    Result<> written;
    for (audit::RecordBody& body : records) written = writer_.write_or_keep(std::move(body));
    note_written();
    PUDICA_TRY(written);
    return sync(lock);
  }

  void record_refusal(const audit::Event& event) override {
    const Lock lock(mutex_);
    const Clock::time_point now = Clock::now();
    if (refusals_.add(event, now)) write_sums(now);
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
    report.writable = !writer_.failing();
    report.write_failures = writer_.failures();
    report.damages = writer_.damages();
    report.last_sequence = writer_.chain().head().sequence;
    report.written_bytes = writer_.chain().written_bytes();
    if (uncovered_since_) report.uncovered_seconds = to_seconds(Clock::now() - *uncovered_since_);
    lock.unlock();
    measure_folder(options_, report);
    return report;
  }

 private:
  [[nodiscard]] std::chrono::seconds checkpoint_period() const {
    return std::chrono::seconds(options_.checkpoint_seconds);
  }

  // From here to keep_synced, the caller holds `mutex_`.

  void note_written() {
    const uint64_t sequence = writer_.chain().head().sequence;
    if (std::exchange(noted_, sequence) == sequence) return;
    unsynced_ = true;
    if (!uncovered_since_) uncovered_since_ = Clock::now();
    if (writer_.file_is_full()) changed_.notify_all();
  }

  // While the log fails, sums go on growing in place.
  void write_taken(std::vector<audit::RecordBody> sums) {
    for (audit::RecordBody& body : sums) unwritten_sums_.push_back(std::move(body));
    if (writer_.write(unwritten_sums_).ok()) unwritten_sums_.clear();
    note_written();
  }

  void write_summaries() {
    if (!writer_.failing()) write_taken(summaries_.take());
  }

  void write_sums(Clock::time_point now) {
    if (now >= summaries_due_) write_summaries();
    if (!writer_.failing()) write_taken(refusals_.take_due(now));
  }

  // Lets go of the lock while the disk works.
  Result<> sync(Lock& lock) {
    const std::shared_ptr<const Fd> file = writer_.chain().file();
    const uint64_t failed_before = failed_syncs_;
    unsynced_ = false;
    lock.unlock();
    const Result<> synced = sync_audit_file(*file);
    lock.lock();
    if (!synced.ok()) ++failed_syncs_;
    PUDICA_TRY(writer_.fail_on(synced));
    // The kernel tells only one of two threads that a sync failed.
    return failed_syncs_ == failed_before ? Result<>() : writable();
  }

  void keep_synced() {
    Lock lock(mutex_);
    while (true) {
      changed_.wait_for(lock, kTendPeriod, [&] {
        return stopping_ || (writer_.file_is_full() && !writer_.failing());
      });
      if (stopping_) return;
      write_sums(Clock::now());
      if (unsynced_) static_cast<void>(sync(lock));
      const uint64_t file_before = writer_.chain().name().first_sequence;
      writer_.tend();
      note_written();
      if (writer_.chain().name().first_sequence != file_before) {
        rotated_ = true;
        changed_.notify_all();
      }
    }
  }

  void keep_signed() {
    Lock lock(mutex_);
    while (true) {
      changed_.wait_for(lock, kTendPeriod, [&] { return stopping_ || rotated_; });
      if (stopping_) return;
      const Clock::time_point now = Clock::now();
      const bool rotated = std::exchange(rotated_, false);
      const bool sign = rotated || (uncovered_since_ &&
                                    now + kTendPeriod >= *uncovered_since_ + checkpoint_period());
      const bool history_full = history_full_;
      lock.unlock();

      Result<> tended = sign ? sign_head() : Result<>();
      if (sign || short_of_space()) next_prune_ = now;
      const bool prunes = tended.ok() && now >= std::max(next_prune_, retry_prune_);
      if (prunes) {
        tended = prune();
        if (tended.ok()) {
          next_prune_ = now + kPrunePeriod;
        } else if (tended.error().reason != "SEALED") {
          retry_prune_ = now + kPruneRetryPeriod;
        }
      }
      if (sign || prunes) warn_if_failed(tended);
      if (history_full) measure_history();  // Its files may have been archived.
      lock.lock();
    }
  }

  Result<> sign_head() {
    const Lock one_at_a_time(signing_mutex_);
    Lock lock(mutex_);
    if (!uncovered_since_) return {};
    const audit::ChainHead covered = writer_.chain().head();
    const Clock::time_point begun = Clock::now();
    const std::string time = audit::record_time_now();
    lock.unlock();

    const std::string signature =
        PUDICA_TRY(sign_(sha256(audit::checkpoint_statement(covered, time))));
    const audit::RecordBody body = audit::checkpoint_body(covered, signature);

    lock.lock();
    PUDICA_TRY(writer_.write_from_reserve({&body, 1}, time));
    noted_ = writer_.chain().head().sequence;
    uncovered_since_ = noted_ == covered.sequence + 1 ? std::nullopt : std::optional(begun);
    PUDICA_TRY(sync(lock));
    totals_.checkpoint_sequence = covered.sequence;
    return {};
  }

  [[nodiscard]] bool short_of_space() const {
    const AuditDisk disk = measure_disk(options_.path);
    return disk.free < AuditSizes(options_, disk).prune_below;
  }

  void measure_history() {
    const bool full =
        history_bytes(options_.path) >= AuditSizes(options_, measure_disk(options_.path)).history;
    const Lock lock(mutex_);
    history_full_ = full;
  }

  Result<> prune() {
    while (!stopping_) {
      const std::vector<audit::File> files = PUDICA_TRY(audit::list_files(options_.path));
      const size_t expired = count_expired_files(
          options_, files, time_for_ageing(started_at_, Clock::now() - started_, unix_seconds()));
      if (expired == 0) break;
      PUDICA_TRY(sign_head());  // Or the history would take these files' ends as unsigned.
      const size_t saved = PUDICA_TRY(save_history(files, expired));
      PUDICA_TRY(announce(PUDICA_TRY(history_.progress(files, stopping_))));
      for (const audit::File& file : std::span(files).first(saved)) {
        if (unlink(file.path.c_str()) != 0) {
          const int cause = errno;
          return system_error(cat("cannot prune ", quote(file.path)), cause);
        }
        const Lock counting(mutex_);
        ++totals_.pruned_files;
      }
      measure_history();
    }
    return {};
  }

  // Returns how many of the expired files may go now. It copies from one at most, so that the disk
  // never has to hold more than that twice.
  Result<size_t> save_history(std::span<const audit::File> files, size_t expired) {
    for (size_t i = 0; i < expired; ++i) {
      const uint64_t done = PUDICA_TRY(history_.progress(files, stopping_)).through;
      const uint64_t last = files[i + 1].first_sequence - 1;
      if (last <= done) continue;
      if (const Lock lock(mutex_); writer_.needs_no_history(done + 1, last)) {
        history_.skip_through(last);
        continue;
      }
      if (i > 0) return i;
      if (const std::string damage = PUDICA_TRY(history_.save(files)); !damage.empty()) {
        const Lock lock(mutex_);
        writer_.record_damage(damage);
        note_written();
      }
    }
    return expired;
  }

  // A file goes only once a signed record says so: that tells pruning from theft.
  Result<> announce(const audit::Pruning& pruning) {
    if (const Lock lock(mutex_); pruning.through != announced_prune_) {
      audit::RecordBody body("prune");
      body.add("through", pruning.through);
      if (pruning.history.sequence > 0) {
        body.add("history", pruning.history.sequence).add("hash", pruning.history.hash);
      }
      PUDICA_TRY(writer_.write_from_reserve({&body, 1}, audit::record_time_now()));
      note_written();
      announced_prune_ = pruning.through;
      writer_.forget_files_through(pruning.through);
    }
    return sign_head();
  }

  // Once for each cause. Being sealed is no fault, and a failed write was logged already.
  void warn_if_failed(const Result<>& result) {
    const std::string cause = result.ok() ? "" : result.error().message;
    if (std::exchange(last_warning_, cause) == cause || result.ok()) return;
    const std::string& reason = result.error().reason;
    if (reason == "SEALED" || reason == "AUDIT_FAILED" || reason == "CANCELLED") return;
    log_warning(cat("the audit log gets no checkpoint or pruning: ", cause));
  }

  const AuditOptions options_;
  const SignCheckpoint sign_;
  const Clock::time_point started_ = Clock::now();
  const int64_t started_at_ = unix_seconds();

  std::mutex signing_mutex_;  // taken before `mutex_`
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  AuditWriter writer_;
  uint64_t noted_;  // the last record that `unsynced_` and `uncovered_since_` account for
  bool unsynced_ = false;
  uint64_t failed_syncs_ = 0;
  std::optional<Clock::time_point> uncovered_since_;
  RefusalSums refusals_;
  UseSummaries summaries_;
  Clock::time_point summaries_due_;
  std::vector<audit::RecordBody> unwritten_sums_;
  HistoryRations rations_;
  bool history_full_ = false;
  AuditReport totals_;
  bool rotated_ = false;
  std::atomic<bool> stopping_{false};

  // The notary's own.
  AuditHistory history_;
  Clock::time_point retry_prune_;
  Clock::time_point next_prune_ = started_ + kPrunePeriod;
  uint64_t announced_prune_ = 0;
  std::string last_warning_;

  std::thread syncer_;
  std::thread notary_;
};

}  // namespace

Result<std::unique_ptr<AuditLog>> AuditLog::open(const AuditOptions& options, SignCheckpoint sign,
                                                 AuditPublicKey public_key,
                                                 audit::RecordBody start) {
  if (options.file_kib == 0 || options.checkpoint_seconds == 0 ||
      options.checkpoint_seconds > 3600) {
    return Error{Category::kInvalidArgument, "BAD_CONFIG",
                 "audit.file_kib must be at least 1, and audit.checkpoint_seconds from 1 to 3600"};
  }
  Fd folder_lock = PUDICA_TRY(lock_audit_folder(options.path));
  AuditChain chain = PUDICA_TRY(AuditChain::open(options.path, audit::Series::kLog));
  return std::make_unique<FolderLog>(options, std::move(sign), std::move(public_key),
                                     std::move(folder_lock), std::move(chain), std::move(start));
}

}  // namespace pudica::observe
