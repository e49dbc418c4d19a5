// pudica doctor
#include <algorithm>

#include "cli/core/json.h"
#include "cli/doctor/commands.h"
#include "cli/doctor/diagnosis.h"
#include "engine/engine.h"
#include "shared/base/cpus.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

using doctor::Diagnosis;
using doctor::Finding;

const char* master_key_home(const Diagnosis& diagnosis) {
  return diagnosis.debug_registers ? "debug-registers" : "user-registers";
}

Json json_of(const Diagnosis& diagnosis) {
  Json checks = Json::array();
  for (const Finding& finding : diagnosis.findings) {
    checks.push_back({{"check", finding.check},
                      {"level", name_of(finding.level)},
                      {"detail", finding.detail},
                      {"fix", finding.fix}});
  }
  return {{"can_run", diagnosis.can_run},
          {"protection",
           {{"master_key", master_key_home(diagnosis)},
            {"registers_only", diagnosis.registers_only},
            {"transactional", diagnosis.transactional},
            {"virtualized", diagnosis.virtualized}}},
          {"checks", checks}};
}

Result<> print_text(Diagnosis diagnosis) {
  const auto yes_or_no = [](bool fact) { return fact ? "yes" : "no"; };
  if (diagnosis.can_run) {
    PUDICA_TRY(print("What a daemon on this host can have now:\n"));
    PUDICA_TRY(print_table({{"  Master key", master_key_home(diagnosis)},
                            {"  Registers only", yes_or_no(diagnosis.registers_only)},
                            {"  Transactional", yes_or_no(diagnosis.transactional)},
                            {"  Virtualized", yes_or_no(diagnosis.virtualized)}}));
    PUDICA_TRY(print("\n"));
  }
  std::ranges::stable_sort(diagnosis.findings, {}, &Finding::level);
  Table table;
  for (const Finding& finding : diagnosis.findings) {
    table.push_back({std::string(name_of(finding.level)), finding.check, finding.detail});
    if (!finding.fix.empty()) table.push_back({"", "", "fix: " + finding.fix});
  }
  return print_table(table);
}

Result<> examine(const Globals& globals, const std::optional<std::string>& cores) {
  doctor::Host host{.features = pudica_cpu_features()};
  if (cores) {
    const auto parsed = parse_cpu_list(*cores);
    if (!parsed) return usage_error(cat("--cores takes a list like 2,4-5, not ", quote(*cores)));
    host.cores = *parsed;
  }
  const Diagnosis diagnosis = diagnose(host);
  PUDICA_TRY(globals.json ? print_json(json_of(diagnosis)) : print_text(diagnosis));
  if (diagnosis.can_run) return {};
  return Error{Category::kFailedPrecondition, "REQUIREMENT_NOT_MET",
               "pudicad cannot run on this CPU; use one that has AES-NI"};
}

}  // namespace

void add_doctor_command(Command top) {
  auto cores = std::make_shared<std::optional<std::string>>();
  Command command = top.command("doctor", "Say what protection this host can reach, and how");
  command.option("--cores", *cores, "The signing CPUs, as in the daemon's config")
      .placeholder("LIST");
  command.action([cores](const Globals& globals) { return examine(globals, *cores); });
}

}  // namespace pudica::cli
