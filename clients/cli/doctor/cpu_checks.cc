// The CPU's features and flaws.
#include <algorithm>
#include <array>
#include <cstdlib>

#include "cli/doctor/diagnosis.h"
#include "engine/engine.h"
#include "shared/base/cpus.h"
#include "shared/base/text.h"

namespace pudica::cli::doctor {
namespace {

using enum Level;

constexpr std::string_view kNotAffected = "Not affected";

std::string other_cpu(const Host& host, std::string_view which) {
  return cat(host.is_virtual() ? "have the hypervisor pass the host's CPU model through, or " : "",
             "use ", which);
}

Finding check_aes(const Host& host) {
  if ((host.features & PUDICA_CPU_AES) != 0) return {"aes", kOk, "the CPU has AES-NI"};
  return {"aes", kLimit, "the CPU lacks AES-NI or SSE4.1, so pudicad cannot run",
          "turn AES-NI on in the firmware, " + other_cpu(host, "a newer CPU")};
}

Finding check_avx512(const Host& host) {
  if (pudica_engine_runs(PUDICA_ENGINE_AVX512, host.features)) {
    return {"avx512", kOk, "--engine avx512, the fastest, keeps secrets in vector registers only"};
  }
  return {"avx512", kLimit,
          "--engine avx512, which is the fastest and keeps secrets out of general registers too, "
          "needs AVX-512 IFMA and VAES",
          other_cpu(host, "an Ice Lake or later Xeon, or an AMD Zen 4 or later")};
}

Finding check_avx2(const Host& host) {
  if (pudica_engine_runs(PUDICA_ENGINE_AVX2, host.features)) {
    return {"avx2", kOk,
            "--engine avx2 keeps secrets in vector and general registers only; --engine portable "
            "is faster, but puts them in memory during a step"};
  }
  return {
      "avx2", kLimit,
      "without AVX2 and ADX only --engine portable runs, and secrets lie in memory during a step",
      other_cpu(host, "an Intel Broadwell or later, or any AMD Zen")};
}

// TSX is advised only where the kernel can see the real CPU and calls it free of TAA.
Finding check_tsx(const Host& host) {
  const std::string taa = host.flaw("tsx_async_abort");
  const std::string_view safe_xeon = "a Cooper Lake, Ice Lake or later Xeon";
  if ((host.features & PUDICA_CPU_RTM) != 0) {
    if (taa == kNotAffected) return {"tsx", kOk, "the CPU offers transactions"};
    return {"tsx", kRisk, "transactions are on, but this CPU may have the TAA flaw",
            add_boot_option("tsx=off")};
  }
  if (!host.is_intel()) {
    return {"tsx", kLimit, "no transactions: only Intel's CPUs have RTM", cat("use ", safe_xeon)};
  }
  if (taa != kNotAffected) {
    return {"tsx", kLimit, "no transactions, and this CPU may have the TAA flaw",
            cat("leave TSX off here; use ", safe_xeon)};
  }
  if (host.is_virtual()) {
    return {"tsx", kLimit, "no transactions: this virtual machine shows no RTM",
            cat("run on the bare metal of ", safe_xeon, ", or run `pudica doctor` on the host")};
  }
  const std::string setting = host.boot_option("tsx").value_or("off");
  if (setting != "off" || host.cpu_field("model name").find("Xeon") == std::string::npos) {
    return {"tsx", kLimit, "no transactions: the CPU or its firmware has no working RTM",
            cat("turn TSX on in the firmware if it is offered, or use ", safe_xeon)};
  }
  return {"tsx", kLimit, "no transactions: the kernel keeps TSX off, though TAA does not apply",
          add_boot_option("tsx=on")};
}

std::string update_microcode(const Host& host) {
  if (host.is_virtual()) return "have the host's operator update its microcode and kernel";
  return cat("apt-get install ", host.is_intel() ? "intel" : "amd64",
             "-microcode (from non-free-firmware) and reboot");
}

// `name` is both the kernel's file for the flaw and the parameter that governs its mitigation.
Finding check_intel_flaw(const Host& host, const std::string& check, std::string_view name) {
  const std::string state = printable(host.flaw(name));
  const auto says = [&](std::string_view part) { return state.find(part) != std::string::npos; };
  if (state == kNotAffected || (state.empty() && !host.is_intel())) {
    return {check, kOk, "not affected"};
  }
  if (state.empty()) {
    return {check, kUnknown, "this kernel does not know of the flaw",
            "upgrade the kernel and reboot"};
  }
  if (state.starts_with("Vulnerable")) {
    return {check, kRisk, cat("other programs can sample registers (", state, ")"),
            says("microcode") ? update_microcode(host)
                              : cat("take mitigations=off and ", name,
                                    "=off out of /etc/default/grub, run update-grub and reboot")};
  }
  if (says("SMT vulnerable")) {
    return {check, kRisk, cat("an SMT sibling can sample registers (", state, ")"),
            add_boot_option("nosmt")};
  }
  if (!state.starts_with("Mitigation") || says("SMT Host state unknown")) {
    return {check, kUnknown, state, "run `pudica doctor` on the host"};
  }
  return {check, kOk, state};
}

// The kernel has no file for Zenbleed. The revisions are those that Linux takes as fixed.
Finding check_zenbleed(const Host& host) {
  struct Models {
    uint64_t first, last, fixed_microcode;
  };
  static constexpr auto kZen2 = std::to_array<Models>({{0x30, 0x3f, 0x0830107b},
                                                       {0x40, 0x4f, UINT64_MAX},
                                                       {0x60, 0x67, 0x0860010c},
                                                       {0x68, 0x6f, 0x08608107},
                                                       {0x70, 0x7f, 0x08701033},
                                                       {0x90, 0x91, UINT64_MAX},
                                                       {0xa0, 0xaf, 0x08a00009}});
  const uint64_t model = parse_number(host.cpu_field("model")).value_or(0);
  const auto* const found = std::ranges::find_if(
      kZen2, [&](const Models& models) { return models.first <= model && model <= models.last; });
  if (host.cpu_field("vendor_id") != "AuthenticAMD" || host.cpu_field("cpu family") != "23" ||
      found == kZen2.end()) {
    return {"zenbleed", kOk, "not affected"};
  }
  if (host.is_virtual()) {
    return {"zenbleed", kUnknown, "this is a Zen 2, and only the host can tell whether it is fixed",
            "run `pudica doctor` on the host"};
  }
  if (std::strtoull(host.cpu_field("microcode").c_str(), nullptr, 16) >= found->fixed_microcode) {
    return {"zenbleed", kOk, "fixed by microcode"};
  }
  return {"zenbleed", kRisk,
          "this Zen 2's microcode lets other programs read registers, unless the kernel works "
          "around it (then its log names Zenbleed)",
          update_microcode(host)};
}

std::vector<int> cpu_list(const Host& host, std::string_view file) {
  const std::string text = host.read(cat("/sys/devices/system/cpu/", file)).value_or("");
  return parse_cpu_list(text).value_or(std::vector<int>());
}

Finding check_smt(const Host& host) {
  std::vector<std::string> shared;
  std::vector<std::string> switches;
  for (const int core : host.cores.empty() ? cpu_list(host, "online") : host.cores) {
    const auto threads = cpu_list(host, cat("cpu", core, "/topology/thread_siblings_list"));
    if (threads.empty()) {
      return {"smt", kUnknown, cat("CPU ", core, " is offline or absent"), "choose other cores"};
    }
    for (const int sibling : threads) {
      if (sibling == core) continue;
      shared.push_back(cat("CPU ", core, " shares its core with CPU ", sibling));
      if (sibling == 0 || std::ranges::count(host.cores, sibling) > 0) continue;
      switches.push_back(cat("echo 0 > /sys/devices/system/cpu/cpu", sibling, "/online"));
    }
  }
  if (shared.empty() && host.is_virtual()) {
    return {"smt", kUnknown, "no sibling shows, but the hypervisor may hide one",
            "give this machine whole cores of the host"};
  }
  if (shared.empty()) return {"smt", kOk, "no signing core has an SMT sibling online"};
  if (host.cores.empty()) {
    return {"smt", kRisk, "SMT is on: a sibling shares a signing core's caches and buffers",
            add_boot_option("nosmt") + ", or name the signing cores with --cores for a finer fix"};
  }
  return {"smt", kRisk, join(shared, "; "),
          switches.size() == shared.size() ? join(switches, "; ") : add_boot_option("nosmt")};
}

Finding check_hypervisor(const Host& host) {
  if (!host.is_virtual()) return {"hypervisor", kOk, "this is bare metal"};
  return {"hypervisor", kRisk, "a hypervisor keeps this machine's registers in its host's RAM",
          "run on bare metal"};
}

}  // namespace

std::vector<Finding> check_cpu(const Host& host) {
  return {check_aes(host),
          check_avx512(host),
          check_avx2(host),
          check_tsx(host),
          check_intel_flaw(host, "gds", "gather_data_sampling"),
          check_intel_flaw(host, "mds", "mds"),
          check_intel_flaw(host, "taa", "tsx_async_abort"),
          check_intel_flaw(host, "rfds", "reg_file_data_sampling"),
          check_zenbleed(host),
          check_smt(host),
          check_hypervisor(host)};
}

}  // namespace pudica::cli::doctor
