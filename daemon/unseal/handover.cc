#include "unseal/handover.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "module/uapi.h"
#include "shared/base/text.h"

namespace pudica::unseal {
namespace {

constexpr size_t kPageSize = 4096;

Error module_refusal(int cause) {
  const auto refusal = [](std::string_view why) {
    return Error{Category::kFailedPrecondition, "MODULE_REFUSED",
                 cat("the kernel module refused the master key: ", why)};
  };
  switch (cause) {
    case EEXIST:
      return refusal("it holds another; if no other daemon needs that, run `pudica seal` first");
    case ENOSPC:
      return refusal("a hardware breakpoint is in use; stop the debugger or `perf` that set it");
    case ENOTRECOVERABLE:
      return refusal("the kernel would print it in an oops; run `sysctl kernel.ftrace_enabled=1`");
    case EREMOTE:
      return refusal(
          "in an SEV-ES or SEV-SNP guest without DebugSwap, the host and other guests can read the "
          "debug registers; have the host turn DebugSwap on, or use the user backend");
    case EUSERS:
      return refusal(
          "KVM could start an SEV-ES guest, which can read the debug registers; stop all guests "
          "and run `modprobe -r kvm_amd`");
    case EADDRINUSE:
      return refusal(
          "the NMI watchdog or a profiler uses the performance counters, which copy registers to "
          "RAM; run `sysctl kernel.nmi_watchdog=0`, and stop `perf` and any guests");
    case ENOLCK:
      return refusal(
          "it cannot keep `perf` off this CPU's counters, which copy registers to RAM; to accept "
          "that, load the module with share_counters=1, and then follow `pudica doctor`");
    case EPROTO:
      return refusal("it is of another version; reload it with `rmmod pudica; modprobe pudica`");
    default:
      return system_error("the kernel module refused the master key", cause);
  }
}

}  // namespace

Result<> lend_key_page(std::string_view master_key, const std::function<Result<>(const Fd&)>& use) {
  const Fd page(memfd_create("pudica-master-key", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  void* bytes = MAP_FAILED;
  // Sealed at its size, so that the daemon can map it without risking a SIGBUS.
  if (page.valid() && ftruncate(page.get(), kPageSize) == 0 &&
      fcntl(page.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0) {
    bytes = mmap(nullptr, kPageSize, PROT_READ | PROT_WRITE, MAP_SHARED, page.get(), 0);
  }
  if (bytes == MAP_FAILED) return system_error("cannot make a page for the master key", errno);
  madvise(bytes, kPageSize, MADV_DONTDUMP);
  lock_memory(bytes, kPageSize);
  std::memcpy(bytes, master_key.data(), master_key.size());

  Result<> result = use(page);
  explicit_bzero(bytes, kPageSize);
  munmap(bytes, kPageSize);
  return result;
}

Result<> give_to_module(const OpenHeader& header) {
  const Result<Fd> device = open_file(PUDICA_DEVICE, O_RDWR);
  if (!device.ok()) {
    return Error{Category::kPermissionDenied, "NOT_OWNER",
                 cat(device.error().message, "; the kernel backend is unsealed by root")};
  }
  Secret memory(sizeof(pudica_ioc_load));
  auto* load = reinterpret_cast<pudica_ioc_load*>(memory.data());
  load->version = PUDICA_ABI_VERSION;
  std::memcpy(load->store, header.store_id().data(), sizeof load->store);
  std::memcpy(&load->master, header.master_info().data(), sizeof load->master);
  std::memcpy(load->key, header.master_key().data(), sizeof load->key);
  if (ioctl(device->get(), PUDICA_IOC_LOAD, load) != 0) return module_refusal(errno);
  return {};
}

}  // namespace pudica::unseal
