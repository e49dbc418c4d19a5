// The kernel, its settings and the devices that Pudica uses.
#include <algorithm>
#include <cstdlib>

#include "cli/doctor/diagnosis.h"
#include "shared/base/abilities.h"
#include "shared/base/text.h"

namespace pudica::cli::doctor {
namespace {

using enum Level;

std::string set_sysctl(std::string_view setting) {
  return cat("echo ", setting, " >> /etc/sysctl.d/60-pudica.conf && sysctl --system");
}

// "none", "integrity" or "confidentiality"; empty if the kernel does not say.
std::string lockdown_mode(const Host& host) {
  const std::string modes = host.read("/sys/kernel/security/lockdown").value_or("");
  const size_t start = modes.find('[');
  return start == std::string::npos ? "" : modes.substr(start + 1, modes.find(']') - start - 1);
}

bool demands_signed_modules(const Host& host) {
  // Four bytes of attributes, then the value.
  const auto secure_boot =
      host.read("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c");
  const std::string lockdown = lockdown_mode(host);
  return (secure_boot && secure_boot->ends_with('\1')) ||
         (!lockdown.empty() && lockdown != "none") ||
         host.read("/sys/module/module/parameters/sig_enforce") == "Y";
}

std::string installed_module(const Host& host) {
  const std::string folder = cat("/lib/modules/", host.kernel_release(), "/");
  for (const std::string& line : split(host.read(folder + "modules.dep").value_or(""), '\n')) {
    const std::string path = line.substr(0, line.find(':'));
    if (path.find("/pudica.ko") != std::string::npos) return folder + path;
  }
  return "";
}

Finding check_module(const Host& host) {
  if (host.exists("/dev/pudica")) return {"module", kOk, "the pudica module is loaded"};
  if (host.exists("/sys/module/pudica")) {
    return {"module", kLimit, "the module is loaded, but /dev/pudica is not here",
            "pass /dev/pudica into this container"};
  }
  if (!host.exists("/proc/modules")) {
    return {"module", kLimit, "this kernel takes no modules, so the master key passes through RAM",
            "boot Debian's own kernel, from linux-image-amd64"};
  }
  const std::string path = installed_module(host);
  if (path.empty()) {
    return {"module", kLimit,
            "the module is not built for this kernel, so the master key passes "
            "through RAM",
            cat("apt-get install linux-headers-", host.kernel_release(),
                " pudica-dkms && modprobe pudica")};
  }
  if (host.read("/proc/sys/kernel/modules_disabled") == "1") {
    return {"module", kLimit, "the module is not loaded, and this kernel takes no more",
            "echo pudica > /etc/modules-load.d/pudica.conf && reboot"};
  }
  if (!demands_signed_modules(host)) {
    return {"module", kLimit, "the module is installed but not loaded", "modprobe pudica"};
  }
  const std::string_view enrol =
      "mokutil --import /var/lib/dkms/mok.pub, reboot and confirm the key in the firmware";
  if (path.ends_with(".ko") &&
      !host.read(path).value_or("").ends_with("~Module signature appended~")) {
    return {"module", kLimit, "the module is unsigned, and Secure Boot or lockdown refuses that",
            cat("dpkg-reconfigure pudica-dkms to have it signed; then ", enrol)};
  }
  return {"module", kLimit, "the module is not loaded, and this kernel demands a trusted signature",
          cat("modprobe pudica; if its key is rejected, ", enrol)};
}

Finding check_module_age(const Host& host) {
  const std::string lacking = missing_abilities(host.module_abilities().value_or(PUDICA_ABILITIES));
  if (lacking.empty()) return {"module_age", kOk, "no older module is loaded"};
  return {"module_age", kRisk, lacking, std::string(kLoadNewModule)};
}

Finding check_ftrace(const Host& host) {
  const auto enabled = host.read("/proc/sys/kernel/ftrace_enabled");
  if (enabled == "1") return {"ftrace", kOk, "the module can keep the key out of the kernel log"};
  return {"ftrace", kLimit, "without ftrace the module cannot keep the key out of the kernel log",
          enabled ? set_sysctl("kernel.ftrace_enabled=1")
                  : "boot a kernel that has CONFIG_DYNAMIC_FTRACE_WITH_REGS, as Debian's do"};
}

std::string keep_unloaded(std::string_view name) {
  return cat("modprobe -r ", name, " && echo 'install ", name,
             " /bin/false' > /etc/modprobe.d/no-kvm.conf");
}

Finding check_kvm(const Host& host) {
  for (const std::string_view name : {"kvm_intel", "kvm_amd"}) {
    if (!host.exists(cat("/sys/module/", name))) continue;
    return {"kvm", kRisk, "KVM is loaded: a guest can overwrite the master key's registers",
            keep_unloaded(name)};
  }
  return {"kvm", kOk, "KVM is not loaded"};
}

bool module_guards_host(const Host& host) {
  return (host.module_abilities().value_or(0) & PUDICA_GUARDS_HOST) != 0;
}

bool module_reserves_counters(const Host& host) {
  return module_guards_host(host) &&
         host.read("/sys/module/pudica/parameters/share_counters") != "Y";
}

// A danger is a limit where the module refuses the master key for it, and otherwise a risk.
Finding danger(std::string check, bool refused, std::string_view detail, std::string fix) {
  return {std::move(check), refused ? kLimit : kRisk,
          cat(detail, refused ? ", so the module takes no master key" : ""), std::move(fix)};
}

Finding check_sev_es(const Host& host) {
  if (host.read("/sys/class/misc/pudica/shares_registers") == "1") {
    return danger("sev_es", true,
                  "this SEV-ES or SEV-SNP guest shares its debug registers with its host",
                  "have the host turn DebugSwap on for this guest, or use the user backend");
  }
  if (host.has_cpu_flag("sev_es") && host.exists("/sys/module/kvm_amd")) {
    return danger("sev_es", module_guards_host(host),
                  "KVM could start an SEV-ES guest, which can read the debug registers",
                  keep_unloaded("kvm_amd") + ", or turn SEV off in the firmware");
  }
  // Only ring 0 can ask whether a guest's state is encrypted.
  if (host.is_virtual() && host.cpu_field("vendor_id") == "AuthenticAMD" &&
      host.module_abilities() && !module_guards_host(host)) {
    return {"sev_es", kUnknown, "the loaded module does not tell whether this is an SEV-ES guest",
            std::string(kLoadNewModule)};
  }
  return {"sev_es", kOk, "SEV-ES exposes no master key in debug registers"};
}

Finding check_nmi_watchdog(const Host& host) {
  // The buddy detector answers to the same setting, and uses a timer.
  if (host.read("/proc/sys/kernel/nmi_watchdog") != "1" ||
      host.built_with("HARDLOCKUP_DETECTOR_BUDDY") == true) {
    return {"nmi_watchdog", kOk, "no watchdog sends NMIs"};
  }
  return danger("nmi_watchdog", module_reserves_counters(host),
                "the NMI watchdog makes every busy CPU save its registers in RAM",
                set_sysctl("kernel.nmi_watchdog=0"));
}

Finding check_pebs(const Host& host) {
  if (!host.has_cpu_flag("pebs")) return {"pebs", kOk, "this CPU has no PEBS"};
  if (module_reserves_counters(host)) {
    return {"pebs", kOk, "the module holds a master key only while nobody can use PEBS"};
  }
  if (lockdown_mode(host) == "confidentiality") {
    return {"pebs", kRisk,
            "lockdown keeps registers from `perf`, but PEBS still writes the general ones to RAM",
            "never profile while unsealed, or load the current module without share_counters"};
  }
  return {"pebs", kRisk,
          "root can sample the registers that hold keys with PEBS, under lockdown=integrity too",
          "load the current module without share_counters, or " +
              add_boot_option("lockdown=confidentiality")};
}

Finding check_lockdown(const Host& host) {
  const std::string mode = lockdown_mode(host);
  if (mode == "integrity" || mode == "confidentiality") {
    return {"lockdown", kOk, cat("the kernel is locked down for ", mode)};
  }
  const std::string fix = "sign the module first; then turn Secure Boot on, or " +
                          add_boot_option("lockdown=integrity");
  if (mode.empty()) return {"lockdown", kUnknown, "the kernel shows no lockdown mode", fix};
  return {"lockdown", kRisk, "root can load code into the kernel, and so read any register", fix};
}

Finding check_init_on_free(const Host& host) {
  std::optional<bool> wipes = host.built_with("INIT_ON_FREE_DEFAULT_ON");
  if (const auto option = host.boot_option("init_on_free")) {
    wipes = *option == "1" || *option == "on" || *option == "y" || *option == "Y";
  }
  if (wipes == true) return {"init_on_free", kOk, "freed memory is wiped"};
  return {"init_on_free", wipes ? kRisk : kUnknown,
          cat("freed memory ", wipes ? "keeps" : "may keep",
              " what it held, such as a passphrase or an imported key file"),
          add_boot_option("init_on_free=1")};
}

// Whether a block device is dm-crypt, or lies wholly on it.
bool is_encrypted(const Host& host, const std::string& device) {
  const std::string folder = cat("/sys/class/block/", device);
  if (host.read(folder + "/dm/uuid").value_or("").starts_with("CRYPT-")) return true;
  const std::vector<std::string> below = host.list(folder + "/slaves");
  return !below.empty() && std::ranges::all_of(below, [&](const std::string& each) {
    return is_encrypted(host, each);
  });
}

Finding check_swap(const Host& host) {
  const std::vector<std::string> lines = split(host.read("/proc/swaps").value_or(""), '\n');
  for (size_t i = 1; i < lines.size(); ++i) {
    const std::string path = lines[i].substr(0, lines[i].find_first_of(" \t"));
    if (path.starts_with("/dev/zram")) continue;
    if (path.starts_with("/dev/") && is_encrypted(host, path.substr(5))) continue;
    return {"swap", kRisk,
            cat("swap on ", quote(path), " may be unencrypted, and hibernation saves all of RAM"),
            "swapoff -a, and take the swap lines out of /etc/fstab"};
  }
  return {"swap", kOk, "no swap reaches a disk unencrypted"};
}

Finding check_kdump(const Host& host) {
  if (host.read("/sys/kernel/kexec_crash_loaded") != "1") {
    return {"kdump", kOk, "no crash kernel is loaded"};
  }
  return {"kdump", kRisk, "a crash would write RAM and saved registers to disk",
          "kdump-config unload && systemctl disable kdump-tools"};
}

Finding check_perf(const Host& host) {
  const std::string level = host.read("/proc/sys/kernel/perf_event_paranoid").value_or("3");
  // Only Debian's kernels know level 3, and any other takes it as 2.
  if (std::strtol(level.c_str(), nullptr, 10) >= 2) {
    return {"perf", kOk, "unprivileged users cannot sample the kernel or other users"};
  }
  return {"perf", kRisk,
          cat("perf_event_paranoid is ", printable(level), ", so any user can sample the kernel"),
          set_sysctl("kernel.perf_event_paranoid=3")};
}

Finding check_tpm(const Host& host) {
  if (host.exists("/dev/tpmrm0")) {
    return {"tpm", kOk, R"(a TPM 2.0 can anchor the store: tpm = "device:/dev/tpmrm0" in [store])"};
  }
  return {"tpm", kLimit, "without a TPM 2.0, a rollback of the whole disk goes unseen",
          host.is_virtual() ? "give this machine a virtual TPM 2.0"
                            : "turn the TPM on in the firmware (Intel PTT or AMD fTPM)"};
}

}  // namespace

std::vector<Finding> check_kernel(const Host& host) {
  return {check_module(host), check_module_age(host), check_ftrace(host),
          check_kvm(host),    check_sev_es(host),     check_nmi_watchdog(host),
          check_pebs(host),   check_lockdown(host),   check_init_on_free(host),
          check_swap(host),   check_kdump(host),      check_perf(host),
          check_tpm(host)};
}

}  // namespace pudica::cli::doctor
