// The doctor on hosts that are made up of files.
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

#include "cli/doctor/diagnosis.h"
#include "engine/engine.h"
#include "module/uapi.h"
#include "shared/base/text.h"

namespace pudica::cli::doctor {
namespace {

using enum Level;
using Files = std::map<std::string, std::optional<std::string>>;  // nullopt: there is none

constexpr uint32_t kWithAvx2 = PUDICA_CPU_AES | PUDICA_CPU_ADX | PUDICA_CPU_AVX2;
constexpr uint32_t kBest = kWithAvx2 | PUDICA_CPU_AVX512 | PUDICA_CPU_RTM;
constexpr uint32_t kNoRtm = kBest & ~PUDICA_CPU_RTM;
const std::string kCpus = "/sys/devices/system/cpu/";
const std::string kFlaws = kCpus + "vulnerabilities/";
const std::string kModule = "/lib/modules/6.1/updates/dkms/pudica.ko";
const std::string kLockdown = "/sys/kernel/security/lockdown";
const std::string kWatchdog = "/proc/sys/kernel/nmi_watchdog";
const std::string kShareCounters = "/sys/module/pudica/parameters/share_counters";
const std::string kSharesRegisters = "/sys/class/misc/pudica/shares_registers";
const std::string kXeon =
    "vendor_id\t: GenuineIntel\nmodel name\t: Intel(R) Xeon(R)\nflags\t\t: fpu pebs bts\n";
const Files::value_type kWithoutPebs = {"/proc/cpuinfo", kXeon.substr(0, kXeon.find("flags"))};
const std::string kEpyc = "vendor_id\t: AuthenticAMD\nflags\t\t: svm sev sev_es\n";

// The best that a host can be, apart from `changes`.
Diagnosis examine(Files changes, uint32_t features = kBest, std::vector<int> cores = {}) {
  changes.insert({{"/proc/cpuinfo", kXeon},
                  {kWatchdog, "0\n"},
                  {kShareCounters, "N\n"},
                  {kSharesRegisters, "0\n"},
                  {"/proc/cmdline", "ro init_on_free=1\n"},
                  {"/proc/modules", ""},
                  {"/proc/swaps", "Filename Type\n"},
                  {"/proc/sys/kernel/osrelease", "6.1\n"},
                  {"/proc/sys/kernel/ftrace_enabled", "1\n"},
                  {"/proc/sys/kernel/perf_event_paranoid", "3\n"},
                  {"/lib/modules/6.1/modules.dep", "kernel/a.ko: b.ko\nupdates/dkms/pudica.ko:\n"},
                  {kModule, "~Module signature appended~\n"},
                  {kLockdown, "none [integrity] confidentiality\n"},
                  {kCpus + "online", "0-1\n"},
                  {kCpus + "cpu0/topology/thread_siblings_list", "0\n"},
                  {kCpus + "cpu1/topology/thread_siblings_list", "1\n"},
                  {kFlaws + "gather_data_sampling", "Mitigation: Microcode\n"},
                  {kFlaws + "mds", "Not affected\n"},
                  {kFlaws + "tsx_async_abort", "Not affected\n"},
                  {kFlaws + "reg_file_data_sampling", "Not affected\n"},
                  {"/dev/pudica", ""},
                  {PUDICA_ABILITIES_FILE, cat(PUDICA_ABILITIES, "\n")},
                  {"/dev/tpmrm0", ""}});
  if (!changes.at("/dev/pudica")) changes.erase(kShareCounters);
  const Host host{features, std::move(cores), testing::TempDir() + to_hex(random_bytes(8))};
  for (const auto& [path, text] : changes) {
    if (!text) continue;
    std::filesystem::create_directories(std::filesystem::path(host.root + path).parent_path());
    std::ofstream(host.root + path) << *text;
  }
  Diagnosis diagnosis = diagnose(host);
  std::filesystem::remove_all(host.root);
  return diagnosis;
}

// Each finding that is not ok, as "level check: fix".
std::string complaints(const Diagnosis& diagnosis) {
  std::vector<std::string> lines;
  for (const Finding& finding : diagnosis.findings) {
    EXPECT_EQ(finding.fix.empty(), finding.level == kOk) << finding.check;
    if (finding.level == kOk) continue;
    lines.push_back(cat(name_of(finding.level), " ", finding.check, ": ", finding.fix));
  }
  return join(lines, "\n");
}

std::string zen2(std::string_view microcode) {
  return cat("vendor_id\t: AuthenticAMD\ncpu family\t: 23\nmodel\t\t: 49\nmodel name\t: EPYC\n",
             "microcode\t: ", microcode, "\n");
}

TEST(Doctor, HasNoComplaintAboutTheBestHost) {
  const Diagnosis best = examine({});
  EXPECT_EQ(complaints(best), "");
  EXPECT_TRUE(best.debug_registers && best.registers_only && best.transactional);
  EXPECT_FALSE(best.virtualized);
}

TEST(Doctor, NamesEachFaultAloneWithItsFix) {
  const std::vector<std::pair<Files, std::string>> cases = {
      {{{kFlaws + "gather_data_sampling", "Vulnerable: No microcode"}},
       "risk gds: apt-get install intel-microcode"},
      {{{kFlaws + "mds", "Mitigation: Clear CPU buffers; SMT vulnerable"}}, "risk mds: add nosmt"},
      {{{kFlaws + "mds", "Mitigation: Clear CPU buffers; SMT Host state unknown"}}, "unknown mds"},
      {{{kFlaws + "reg_file_data_sampling", "Vulnerable"}}, "risk rfds: take mitigations=off"},
      {{{kFlaws + "reg_file_data_sampling", {}}}, "unknown rfds: upgrade"},
      {{{kFlaws + "tsx_async_abort", "Mitigation: Clear CPU buffers"}}, "risk tsx: add tsx=off"},
      {{{"/proc/cpuinfo", zen2("0x830107a")}}, "risk zenbleed: apt-get install amd64-microcode"},
      {{{kCpus + "cpu1/topology/thread_siblings_list", "1,5"}}, "risk smt: add nosmt"},
      {{{"/sys/module/kvm_intel/refcnt", "0"}}, "risk kvm: modprobe -r kvm_intel"},
      {{{"/dev/pudica", {}}, kWithoutPebs, {"/lib/modules/6.1/modules.dep", ""}},
       "limit module: apt-get install linux-headers-6.1 pudica-dkms"},
      {{{"/dev/pudica", {}}, kWithoutPebs, {kModule, "code"}}, "limit module: dpkg-reconfigure"},
      {{{"/dev/pudica", {}}, kWithoutPebs},
       "limit module: modprobe pudica; if its key is rejected, mokutil"},
      {{{PUDICA_ABILITIES_FILE, cat(PUDICA_ABILITIES & ~PUDICA_CHECKS_ECDSA)}},
       "risk module_age: to load the new one, stop pudicad"},
      {{{kSharesRegisters, "1\n"}}, "limit sev_es: have the host turn DebugSwap on"},
      {{{kWatchdog, "1\n"}}, "limit nmi_watchdog: echo kernel.nmi_watchdog=0"},
      {{{kShareCounters, "Y\n"}},
       "risk pebs: load the current module without share_counters, or add "
       "lockdown=confidentiality"},
      {{{kShareCounters, "Y\n"}, {kLockdown, "none integrity [confidentiality]"}},
       "risk pebs: never profile"},
      {{{"/proc/sys/kernel/ftrace_enabled", "0"}}, "limit ftrace: echo kernel.ftrace_enabled=1"},
      {{{kLockdown, "[none] integrity confidentiality"}}, "risk lockdown"},
      {{{"/proc/cmdline", "ro"}, {"/boot/config-6.1", "\n# CONFIG_INIT_ON_FREE_DEFAULT_ON is not"}},
       "risk init_on_free: add init_on_free=1"},
      {{{"/proc/cmdline", "init_on_free=1 init_on_free=0"}}, "risk init_on_free"},
      {{{"/proc/swaps", "Filename\n/dev/zram0 partition\n/swapfile file\n"}}, "risk swap: swapoff"},
      {{{"/sys/kernel/kexec_crash_loaded", "1\n"}}, "risk kdump: kdump-config unload"},
      {{{"/proc/sys/kernel/perf_event_paranoid", "-1"}}, "risk perf: echo kernel.perf_event"},
      {{{"/dev/tpmrm0", {}}}, "limit tpm"}};
  for (const auto& [changes, expected] : cases) {
    const std::string said = complaints(examine(changes));
    EXPECT_TRUE(said.starts_with(expected) && said.find('\n') == std::string::npos)
        << said << "\nis not just\n"
        << expected;
  }
}

TEST(Doctor, AcceptsEachOtherWayToBeSafe) {
  for (const Files& changes : std::vector<Files>{
           {{"/proc/cpuinfo", zen2("0x830107b")}},
           {{"/proc/cpuinfo", kEpyc}, {kShareCounters, "Y\n"}},
           {{kWatchdog, "1"}, {"/boot/config-6.1", "\nCONFIG_HARDLOCKUP_DETECTOR_BUDDY=y\n"}},
           {{"/proc/cmdline", "ro"}, {"/boot/config-6.1", "\nCONFIG_INIT_ON_FREE_DEFAULT_ON=y\n"}},
           {{"/proc/swaps", "Filename\n/dev/dm-1 partition\n"},
            {"/sys/class/block/dm-1/slaves/dm-0", ""},
            {"/sys/class/block/dm-0/dm/uuid", "CRYPT-LUKS2-1"}}}) {
    EXPECT_EQ(complaints(examine(changes)), "");
  }
}

TEST(Doctor, AdvisesTsxOnlyWhereTaaSurelyDoesNotApply) {
  const auto advises = [](const Diagnosis& diagnosis) {
    return std::ranges::any_of(diagnosis.findings, [](const Finding& finding) {
      return (finding.detail + finding.fix).find("tsx=on") != std::string::npos;
    });
  };
  EXPECT_TRUE(advises(examine({}, kNoRtm)));
  EXPECT_FALSE(advises(examine({}, kNoRtm | PUDICA_CPU_HYPERVISOR)));
  EXPECT_FALSE(advises(examine({{"/proc/cmdline", "tsx=on"}}, kNoRtm)));
  EXPECT_FALSE(advises(examine({{"/proc/cpuinfo", zen2("0")}}, kNoRtm)));
  EXPECT_FALSE(advises(examine({{kFlaws + "tsx_async_abort", {}}}, kNoRtm)));
  for (const char* state : {"Mitigation: TSX disabled", "Vulnerable", "Unknown"}) {
    EXPECT_FALSE(advises(examine({{kFlaws + "tsx_async_abort", state}}, kNoRtm))) << state;
  }
}

TEST(Doctor, CallsADangerALimitOnlyWhereTheModuleRefusesTheKeyForIt) {
  const auto level = [](const Diagnosis& diagnosis, std::string_view check) {
    return std::ranges::find(diagnosis.findings, check, &Finding::check)->level;
  };
  const std::map<std::string, Files> dangers = {
      {"sev_es", {{"/proc/cpuinfo", kEpyc}, {"/sys/module/kvm_amd/refcnt", "0"}}},
      {"nmi_watchdog", {{kWatchdog, "1\n"}}}};
  for (auto [check, files] : dangers) {
    const Diagnosis current = examine(files);
    EXPECT_TRUE(level(current, check) == kLimit && !current.debug_registers) << check;
    files[PUDICA_ABILITIES_FILE] = std::nullopt;
    const Diagnosis older = examine(files);
    EXPECT_TRUE(level(older, check) == kRisk && older.debug_registers) << check;
  }
  EXPECT_EQ(level(examine({{kWatchdog, "1"}, {kShareCounters, "Y"}}), "nmi_watchdog"), kRisk);
  EXPECT_EQ(level(examine({{PUDICA_ABILITIES_FILE, {}}}), "pebs"), kRisk);
  const Files older_guest = {{"/proc/cpuinfo", kEpyc}, {PUDICA_ABILITIES_FILE, {}}};
  EXPECT_EQ(level(examine(older_guest, kBest | PUDICA_CPU_HYPERVISOR), "sev_es"), kUnknown);
}

TEST(Doctor, LooksAtTheChosenCoresAlone) {
  const Files paired = {{kCpus + "cpu1/topology/thread_siblings_list", "1,5"}};
  EXPECT_EQ(complaints(examine(paired, kBest, {0})), "");
  EXPECT_EQ(complaints(examine(paired, kBest, {1})),
            "risk smt: echo 0 > /sys/devices/system/cpu/cpu5/online");
}

TEST(Doctor, PromisesNoMoreThanTheHostHas) {
  EXPECT_FALSE(examine({{"/dev/pudica", {}}}).debug_registers);
  EXPECT_FALSE(examine({{"/proc/sys/kernel/ftrace_enabled", "0"}}).debug_registers);
  EXPECT_FALSE(examine({{kSharesRegisters, "1"}}).debug_registers);
  const Diagnosis plain = examine({}, PUDICA_CPU_AES | PUDICA_CPU_HYPERVISOR);
  EXPECT_TRUE(plain.can_run && plain.virtualized);
  EXPECT_FALSE(plain.registers_only || plain.transactional);
  EXPECT_FALSE(examine({}, 0).can_run);
}

TEST(Doctor, CountsOnTheAvx2EngineOnlyWhereTheLoadedModuleHasIt) {
  const Files older{{PUDICA_ABILITIES_FILE, "31\n"}};
  EXPECT_TRUE(examine({}, kWithAvx2).registers_only);
  EXPECT_TRUE(examine({{"/dev/pudica", {}}}, kWithAvx2).registers_only);
  EXPECT_FALSE(examine({}, kWithAvx2 & ~PUDICA_CPU_ADX).registers_only);
  EXPECT_FALSE(examine(older, kWithAvx2).registers_only);
  EXPECT_TRUE(examine(older, kBest).registers_only);
}

}  // namespace
}  // namespace pudica::cli::doctor
