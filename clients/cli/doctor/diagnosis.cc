#include "cli/doctor/diagnosis.h"

#include <algorithm>
#include <array>

#include "engine/engine.h"
#include "shared/base/abilities.h"
#include "shared/base/text.h"

namespace pudica::cli::doctor {

Diagnosis diagnose(const Host& host) {
  std::vector<Finding> findings = check_cpu(host);
  std::ranges::move(check_kernel(host), std::back_inserter(findings));
  const auto passes = [&](std::string_view check) {
    return std::ranges::find(findings, check, &Finding::check)->level != Level::kLimit;
  };
  const bool can_run = passes("aes");
  const bool has_avx2_engine =
      (host.module_abilities().value_or(PUDICA_ABILITIES) & PUDICA_HAS_AVX2_ENGINE) != 0;
  return {.can_run = can_run,
          .debug_registers = can_run && passes("module") && passes("ftrace") && passes("sev_es") &&
                             passes("nmi_watchdog"),
          .registers_only = can_run && (passes("avx512") || (passes("avx2") && has_avx2_engine)),
          .transactional = can_run && (host.features & PUDICA_CPU_RTM) != 0,
          .virtualized = host.is_virtual(),
          .findings = findings};
}

std::string_view name_of(Level level) {
  constexpr std::array<std::string_view, 4> kNames = {"ok", "limit", "risk", "unknown"};
  return kNames.at(static_cast<size_t>(level));
}

std::string add_boot_option(std::string_view option) {
  return cat("add ", option,
             " to GRUB_CMDLINE_LINUX in /etc/default/grub, run update-grub and reboot");
}

}  // namespace pudica::cli::doctor
