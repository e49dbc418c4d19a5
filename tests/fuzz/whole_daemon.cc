#include "whole_daemon.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <thread>

#include "config/load.h"
#include "module.h"
#include "node.h"
#include "shared/base/log.h"
#include "signer/errors.h"

namespace pudica {
namespace {

// Like the module after a daemon's restart, it has the key from the start.
class SimulatedHelper final : public Helper {
 public:
  SimulatedHelper() { fuzz::load_module(master_); }

  Result<> run(size_t /*core*/, std::span<pudica_job> jobs,
               std::span<pudica_status> statuses) override {
    const std::lock_guard lock(mutex_);
    if (sealed_) return sealed_error();
    for (size_t i = 0; i < jobs.size(); ++i) {
      pudica_job& job = jobs[i];
      const fuzz::JobOutcome outcome =
          fuzz::outcome_of({job.operation, std::string(as_view(job.key, job.key_size)),
                            std::string(as_view(job.input, job.input_size))});
      fuzz::require(outcome.output.size() <= job.output_size, "a job has room for its output");
      job.output_size = outcome.output.size();
      std::ranges::copy(outcome.output, job.output);
      statuses[i] = outcome.status;
    }
    return {};
  }

  Result<> load(int page, std::string_view /*store_id*/,
                const pudica_master_info& /*master*/) override {
    std::string key(PUDICA_MASTER_KEY_SIZE, '\0');
    if (pread(page, key.data(), key.size(), 0) < 0 || key != master_.key) return sealed_error();
    sealed_ = false;
    return {};
  }

  Result<> switch_master_key(std::string_view /*record*/) override {
    fuzz::require(false, "no input has a next-master record");
    return {};
  }

  Result<> wipe() override {
    sealed_ = true;
    return {};
  }

  Result<HelperState> state() override {
    if (sealed_) return HelperState{};
    return HelperState{false, header_.store_id(), master_.info()};
  }

  Result<pudica_counters> counters(size_t /*core*/) override { return pudica_counters{}; }

 private:
  const unseal::OpenHeader& header_ = fuzz::FixtureStore::get().header;
  const reference::MasterKey master_{std::string(header_.master_key()), header_.epoch()};
  std::mutex mutex_;
  std::atomic<bool> sealed_ = false;
};

}  // namespace

Result<std::unique_ptr<Helper>> open_backend(Backend /*backend*/, const HelperOptions& /*options*/,
                                             const Requirements& /*required*/) {
  return std::make_unique<SimulatedHelper>();
}

}  // namespace pudica

namespace {
bool daemon_runs = false;
}

// While the daemon's threads start and stop, LeakSanitizer can miss their stacks, and then reports
// what they hold. tests/sanitize looks for the daemon's leaks.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int __lsan_is_turned_off() { return daemon_runs ? 1 : 0; }

namespace pudica::fuzz {

WholeDaemon& WholeDaemon::get() {
  static WholeDaemon* const daemon = [] {
    daemon_runs = true;
    auto* made = new WholeDaemon;
    // Only now, so that it stops before anything that its start has made is destroyed. It stops
    // on a new thread, since the main one's thread_local objects are gone by then.
    const auto stop = [] { std::thread([] { delete daemon; }).join(); };
    require(std::atexit(stop) == 0, "the daemon will be stopped");
    return made;
  }();
  if (disk() != daemon->first_disk_ || !daemon->node_->condition().starts_with("signing")) {
    daemon->start();
  }
  return *daemon;
}

WholeDaemon::WholeDaemon() : folder_path_(std::filesystem::temp_directory_path() / "fuzz-XXXXXX") {
  require(mkdtemp(folder_path_.data()) != nullptr, "there is a scratch folder");
  folder_ = must(open_file(folder_path_, O_PATH));
  set_log_sink([](int, std::string_view) {});
  const FixtureStore& fixture = FixtureStore::get();
  must(restore_backup(fixture.backup, fixture.recovery_key, [](auto) { return Result<>(); }));
  keep_store();
  start();
  keep_store();
}

WholeDaemon::~WholeDaemon() {
  node_.reset();
  std::filesystem::remove_all(folder_path_);
}

void WholeDaemon::start() {
  node_.reset();
  disk() = first_disk_;
  std::filesystem::remove_all(in_folder("audit"));
  config::Config config = must(config::load({}));
  config.helper.cpus.resize(1);
  config.queue_ms = 600'000;
  config.server.socket = socket();
  config.store.path = in_folder("unused");
  config.audit.path = in_folder("audit");
  node_ = std::make_unique<Node>(config::Flags(), config);
  must(node_->start());
  ++starts_;
}

std::string WholeDaemon::in_folder(std::string_view name) const {
  return cat("/proc/self/fd/", folder_.get(), "/", name);
}

}  // namespace pudica::fuzz
