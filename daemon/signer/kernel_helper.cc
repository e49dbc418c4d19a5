#include "signer/kernel_helper.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <mutex>

#include "module/uapi.h"
#include "shared/base/cpus.h"
#include "shared/base/file.h"
#include "shared/base/text.h"
#include "signer/errors.h"
#include "signer/settings.h"

namespace pudica {
namespace {

template <typename Request>
Result<> ask_in_place(const Fd& device, unsigned long command, Request& request) {
  request.version = PUDICA_ABI_VERSION;
  if (ioctl(device.get(), command, &request) == 0) return {};
  if (errno != EPROTO && errno != ENOTTY) return system_error(PUDICA_DEVICE, errno);
  return Error{Category::kFailedPrecondition, "MODULE_MISMATCH",
               "the loaded pudica module has another interface than this daemon; run `rmmod pudica "
               "&& modprobe pudica`, then unseal again"};
}

template <typename Request>
Result<Request> ask(const Fd& device, unsigned long command, Request request) {
  PUDICA_TRY(ask_in_place(device, command, request));
  return request;
}

Result<pudica_ioc_state> state_of(const Fd& device) {
  return ask(device, PUDICA_IOC_STATE, pudica_ioc_state{});
}

bool same(const pudica_master_info& one, const pudica_master_info& other) {
  return std::memcmp(&one, &other, sizeof one) == 0;
}

pudica_ioc_job request_for(const pudica_job& job) {
  return {.operation = job.operation,
          .key_size = job.key_size,
          .input_size = job.input_size,
          .output_size = job.output_size,
          .key = reinterpret_cast<uintptr_t>(job.key),
          .input = reinterpret_cast<uintptr_t>(job.input),
          .output = reinterpret_cast<uintptr_t>(job.output),
          .deadline_ns = job.deadline_ns};
}

// The kernel unpins a thread whose CPU goes offline, and does not pin it again.
bool return_to(int cpu) { return sched_getcpu() == cpu || pin_thread(pthread_self(), cpu).ok(); }

class KernelHelper final : public Helper {
 public:
  KernelHelper(Fd device, std::vector<int> cpus, const pudica_settings& settings,
               uint32_t abilities)
      : device_(std::move(device)),
        cpus_(std::move(cpus)),
        settings_(settings),
        abilities_(abilities) {}

  Result<> run(size_t core, std::span<pudica_job> jobs,
               std::span<pudica_status> statuses) override {
    std::ranges::fill(statuses, PUDICA_KEY_LOST);
    if (!return_to(cpus_[core])) return {};

    std::array<pudica_ioc_job, kMaxJobs> requests{};
    const auto batch = std::span(requests).first(jobs.size());
    bool again = true;
    while (again) {
      std::ranges::transform(jobs, batch.begin(), request_for);
      again = PUDICA_TRY(run_batch(batch));
    }
    for (size_t i = 0; i < jobs.size(); ++i) {
      jobs[i].output_size = batch[i].output_size;
      statuses[i] = static_cast<pudica_status>(batch[i].status);
    }
    return {};
  }

  Result<> load(int /*page*/, std::string_view /*store_id*/,
                const pudica_master_info& /*master*/) override {
    return Error{Category::kInternal, "INTERNAL",
                 "the kernel module takes its key only from the process that unseals"};
  }

  Result<> switch_master_key(std::string_view next_master_record) override {
    pudica_ioc_switch request{};
    if (next_master_record.size() != sizeof request.record) return engine_error(PUDICA_BAD_KEY);
    std::ranges::copy(next_master_record, request.record);

    const std::lock_guard lock(master_lock_);
    const Result<> asked = ask_in_place(device_, PUDICA_IOC_SWITCH, request);
    explicit_bzero(request.record, sizeof request.record);
    PUDICA_TRY(asked);
    if (request.status == PUDICA_KEY_LOST) return sealed_error();
    if (request.status != PUDICA_OK) {
      return engine_error(static_cast<pudica_status>(request.status));
    }
    std::memcpy(&master_, &next_master_record[sizeof(pudica_record_header)], sizeof master_);
    return {};
  }

  Result<> wipe() override {
    PUDICA_TRY(ask(device_, PUDICA_IOC_WIPE, pudica_ioc_wipe{}));
    return {};
  }

  Result<HelperState> state() override {
    const std::lock_guard lock(master_lock_);
    const pudica_ioc_state held = PUDICA_TRY(state_of(device_));
    const bool sealed = held.cpus_with_key == 0;
    return HelperState{sealed, std::string(as_view(held.store, sealed ? 0 : sizeof held.store)),
                       held.master, protection_of(MasterKeyHome::kDebugRegisters, settings_),
                       settings_.engine};
  }

  [[nodiscard]] HelperTraits traits() const override {
    return traits_of(MasterKeyHome::kDebugRegisters, settings_);
  }

  [[nodiscard]] uint32_t abilities() const override { return abilities_; }

  void expect(const pudica_master_info& master) override {
    const std::lock_guard lock(master_lock_);
    master_ = master;
  }

  Result<pudica_counters> counters(size_t core) override {
    const pudica_ioc_cpu request{.cpu = static_cast<uint32_t>(cpus_[core])};
    return PUDICA_TRY(ask(device_, PUDICA_IOC_CPU, request)).counters;
  }

 private:
  pudica_master_info expected_master() {
    const std::lock_guard lock(master_lock_);
    return master_;
  }

  // Returns true if a rotation overtook the batch, which must then run again.
  Result<bool> run_batch(std::span<pudica_ioc_job> batch) {
    const pudica_ioc_run request{.count = static_cast<uint32_t>(batch.size()),
                                 .jobs = reinterpret_cast<uintptr_t>(batch.data()),
                                 .master = expected_master(),
                                 .settings = settings_};
    PUDICA_TRY(ask(device_, PUDICA_IOC_RUN, request));
    if (std::ranges::find(batch, PUDICA_KEY_LOST, &pudica_ioc_job::status) == batch.end()) {
      return false;
    }

    const std::lock_guard lock(master_lock_);
    const pudica_ioc_state held = PUDICA_TRY(state_of(device_));
    if (held.cpus_with_key == 0 || !same(held.master, master_)) return sealed_error();
    return !same(master_, request.master);
  }

  Fd device_;
  std::vector<int> cpus_;
  pudica_settings settings_;
  uint32_t abilities_;  // The open device keeps the module from being replaced.
  std::mutex master_lock_;
  pudica_master_info master_{};
};

Result<Fd> open_device() {
  Fd device(open(PUDICA_DEVICE, O_RDWR | O_CLOEXEC));
  if (device.valid()) return device;
  if (errno == ENOENT) {
    return Error{Category::kFailedPrecondition, "MODULE_MISSING",
                 "the pudica module is not loaded; run `modprobe pudica`, or `pudica doctor` to "
                 "learn why that fails"};
  }
  if (errno == EACCES || errno == EPERM) {
    return Error{Category::kPermissionDenied, "MODULE_REFUSED",
                 "only root may open " PUDICA_DEVICE "; start as root, or use --backend user"};
  }
  return system_error("cannot open " PUDICA_DEVICE, errno);
}

}  // namespace

bool kernel_module_loaded() { return access(PUDICA_DEVICE, F_OK) == 0; }

Result<std::unique_ptr<Helper>> open_kernel_helper(const HelperOptions& options) {
  Fd device = PUDICA_TRY(open_device());
  const pudica_ioc_state state = PUDICA_TRY(state_of(device));
  // An older module does not report the features that it has no use for.
  if (!settings_for(options, state.features).ok() &&
      settings_for(options, pudica_cpu_features()).ok()) {
    PUDICA_TRY(require_ability(state.abilities, PUDICA_HAS_AVX2_ENGINE));
  }
  const pudica_settings settings = PUDICA_TRY(settings_for(options, state.features));
  return std::make_unique<KernelHelper>(std::move(device), options.cpus, settings, state.abilities);
}

}  // namespace pudica
