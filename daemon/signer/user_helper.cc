#include "signer/user_helper.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <optional>
#include <shared_mutex>

#include "shared/base/cpus.h"
#include "shared/base/log.h"
#include "shared/base/text.h"
#include "signer/errors.h"
#include "signer/key_commands.h"
#include "signer/settings.h"

namespace pudica {
namespace {

// One key thread, and the memory of its core.
class KeyThread {
 public:
  KeyThread() = default;
  KeyThread(const KeyThread&) = delete;
  KeyThread& operator=(const KeyThread&) = delete;

  ~KeyThread() {
    if (started_) pudica_key_thread_stop(&mailbox_);
    if (memory_ != MAP_FAILED) munmap(memory_, PUDICA_CORE_SIZE);
  }

  Result<> start(int cpu) {
    memory_ = mmap(nullptr, PUDICA_CORE_SIZE, PROT_READ | PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (memory_ == MAP_FAILED) return system_error("cannot allocate a signing core", errno);
    madvise(memory_, PUDICA_CORE_SIZE, MADV_DONTFORK);
    locked_ = mlock(memory_, PUDICA_CORE_SIZE) == 0;

    const int failure = pudica_key_thread_start(&mailbox_);
    if (failure != 0) return system_error("cannot start a key thread", failure);
    started_ = true;
    pthread_setname_np(mailbox_.thread, cat("pudica-key-", cpu).c_str());
    return pin_thread(mailbox_.thread, cpu);
  }

  Result<> configure(const pudica_settings& settings) {
    command_.core = pudica_core_init(memory_, &settings, &mailbox_);
    if (command_.core != nullptr) return {};
    return Error{Category::kInvalidArgument, "BAD_CONFIG",
                 "the engine refuses these settings; check step_us and abort_limit"};
  }

  bool transactions_work() {
    call(pudica_command_probe);
    return command_.transactions_work;
  }

  Result<> self_test() {
    call(pudica_command_self_test);
    if (command_.failed_test == nullptr) return {};
    return Error{Category::kInternal, "SELF_TEST_FAILED",
                 cat("the engine failed its self-test (", command_.failed_test,
                     "); suspect the CPU, the memory or the build")};
  }

  void run(std::span<pudica_job> jobs, std::span<pudica_status> statuses) {
    const std::lock_guard turn(turn_);
    command_.jobs = jobs.data();
    command_.statuses = statuses.data();
    command_.count = jobs.size();
    call(pudica_command_run);
  }

  pudica_status run_one(pudica_operation operation, std::string_view key, std::string_view input) {
    std::array<uint8_t, PUDICA_TAG_SIZE> output{};
    pudica_job job{.operation = operation,
                   .key_size = static_cast<uint32_t>(key.size()),
                   .input_size = static_cast<uint32_t>(input.size()),
                   .output_size = output.size(),
                   .key = byte_data(key),
                   .input = byte_data(input),
                   .output = output.data()};
    pudica_status status = PUDICA_OK;
    run({&job, 1}, {&status, 1});
    return status;
  }

  // Every job checks the master key, and a MAC is the cheapest.
  pudica_status check_key() {
    return run_one(PUDICA_MAC, "", std::string(PUDICA_MAC_INPUT_SIZE, '\0'));
  }

  void expect(const pudica_master_info& master) { pudica_core_expect(command_.core, &master); }

  void load(const uint8_t* master_key) {
    command_.master_key = master_key;
    call(pudica_command_load);
  }

  void wipe() { call(pudica_command_wipe); }

  [[nodiscard]] bool locked() const { return locked_; }

  [[nodiscard]] pudica_counters counters() const {
    std::array<uint64_t, sizeof(pudica_counters) / sizeof(uint64_t)> words{};
    const auto* live = reinterpret_cast<const uint64_t*>(pudica_core_counters(command_.core));
    for (uint64_t& word : words) word = __atomic_load_n(live++, __ATOMIC_RELAXED);
    return std::bit_cast<pudica_counters>(words);
  }

 private:
  void call(void (*work)(void*)) { pudica_key_thread_call(&mailbox_, work, &command_); }

  void* memory_ = MAP_FAILED;
  bool locked_ = false;
  bool started_ = false;
  std::mutex turn_;
  pudica_mailbox mailbox_{};
  pudica_command command_{.mailbox = &mailbox_};
};

// A lock that many may share, and that a steady flow of them cannot keep from a writer.
class WriterFirstLock {
 public:
  void lock() { pthread_rwlock_wrlock(&lock_); }
  void unlock() { pthread_rwlock_unlock(&lock_); }
  void lock_shared() { pthread_rwlock_rdlock(&lock_); }
  void unlock_shared() { pthread_rwlock_unlock(&lock_); }

 private:
  pthread_rwlock_t lock_ = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
};

class UserHelper final : public Helper {
 public:
  explicit UserHelper(size_t cores) : threads_(cores) {}

  Result<> start(const std::vector<int>& cpus, pudica_settings settings) {
    for (size_t i = 0; i < cpus.size(); ++i) {
      PUDICA_TRY(threads_[i].start(cpus[i]));
      PUDICA_TRY(threads_[i].configure(settings));
      if (settings.transactions != 0 && !threads_[i].transactions_work()) {
        log_warning(cat("CPU ", cpus[i], " has RTM but commits no transaction; going without"));
        settings.transactions = 0;
      }
    }
    for (KeyThread& thread : threads_) {
      PUDICA_TRY(thread.configure(settings));
      PUDICA_TRY(thread.self_test());
      PUDICA_TRY(thread.configure(settings));  // The counters start from zero.
    }
    if (!threads_.back().locked()) {
      log_warning("cannot lock the engine's memory, so it may be swapped out; raise `ulimit -l`");
    }
    state_.protection = protection_of(MasterKeyHome::kUserRegisters, settings);
    state_.engine = settings.engine;
    traits_ = traits_of(MasterKeyHome::kUserRegisters, settings);
    return {};
  }

  Result<> run(size_t core, std::span<pudica_job> jobs,
               std::span<pudica_status> statuses) override {
    const std::shared_lock lock(key_lock_);
    if (state_.sealed) return sealed_error();
    threads_[core].run(jobs, statuses);
    return {};
  }

  Result<> load(int page, std::string_view store_id, const pudica_master_info& master) override {
    const std::lock_guard lock(key_lock_);
    if (!state_.sealed) {
      return Error{Category::kFailedPrecondition, "ALREADY_UNSEALED",
                   "the daemon holds a master key already; run `pudica seal` first"};
    }
    struct stat facts {};
    if (fstat(page, &facts) != 0 || facts.st_size < PUDICA_MASTER_KEY_SIZE) {
      return Error{Category::kInvalidArgument, "WRONG_MASTER_KEY", "the page holds no master key"};
    }
    // Mapped here, but read only by the key threads.
    void* key = mmap(nullptr, PUDICA_MASTER_KEY_SIZE, PROT_READ, MAP_SHARED, page, 0);
    if (key == MAP_FAILED) return system_error("cannot map the master key's page", errno);
    for (KeyThread& thread : threads_) {
      thread.expect(master);
      thread.load(static_cast<const uint8_t*>(key));
    }
    munmap(key, PUDICA_MASTER_KEY_SIZE);

    for (KeyThread& thread : threads_) {
      const pudica_status status = thread.check_key();
      if (status == PUDICA_OK) continue;
      forget_key();
      if (status != PUDICA_KEY_LOST) return engine_error(status);
      return Error{Category::kInvalidArgument, "WRONG_MASTER_KEY",
                   "that is not this store's master key"};
    }
    const std::lock_guard state_lock(state_lock_);
    state_ = {false, std::string(store_id), master, state_.protection, state_.engine};
    return {};
  }

  Result<> switch_master_key(std::string_view next_master_record) override {
    const std::lock_guard lock(key_lock_);
    if (state_.sealed) return sealed_error();
    if (next_master_record.size() != PUDICA_NEXT_MASTER_SIZE) return engine_error(PUDICA_BAD_KEY);

    pudica_status failure = PUDICA_OK;
    bool switched = false;
    for (KeyThread& thread : threads_) {
      const pudica_status status = thread.run_one(PUDICA_SWITCH, next_master_record, "");
      switched = switched || status == PUDICA_OK;
      if (status != PUDICA_OK) failure = status;
    }
    if (!switched) return engine_error(failure);

    // A core that did not switch now finds the wrong key, and is reported as lost.
    const std::lock_guard state_lock(state_lock_);
    std::memcpy(&state_.master, next_master_record.data() + sizeof(pudica_record_header),
                sizeof state_.master);
    for (KeyThread& thread : threads_) thread.expect(state_.master);
    return {};
  }

  Result<> wipe() override {
    const std::lock_guard lock(key_lock_);
    forget_key();
    return {};
  }

  Result<HelperState> state() override {
    const std::lock_guard lock(state_lock_);
    return state_;
  }

  [[nodiscard]] HelperTraits traits() const override { return traits_; }

  Result<pudica_counters> counters(size_t core) override { return threads_[core].counters(); }

 private:
  void forget_key() {
    for (KeyThread& thread : threads_) thread.wipe();
    const std::lock_guard lock(state_lock_);
    state_ = {.protection = state_.protection, .engine = state_.engine};
  }

  std::vector<KeyThread> threads_;
  WriterFirstLock key_lock_;  // Shared by running jobs; held alone to change the key.
  std::mutex state_lock_;     // Writing state_ takes both locks, so reading it takes either.
  HelperState state_;
  HelperTraits traits_;
};

}  // namespace

Result<std::unique_ptr<Helper>> open_user_helper(const HelperOptions& options, uint32_t features) {
  const pudica_settings settings = PUDICA_TRY(settings_for(options, features));
  static std::once_flag tables;
  std::call_once(tables, pudica_engine_init);

  auto helper = std::make_unique<UserHelper>(options.cpus.size());
  PUDICA_TRY(helper->start(options.cpus, settings));
  return helper;
}

}  // namespace pudica
