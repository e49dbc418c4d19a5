// pudica status
#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/monitor/commands.h"
#include "pudica/v1/status.pb.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

template <typename Repeated>
auto to_vector(const Repeated& values) {
  return std::vector(values.begin(), values.end());
}

Json json_of(const v1::Core& core) {
  const v1::TransactionCounters& counters = core.transactions();
  return {{"cpu", core.cpu()},
          {"key_lost", core.key_lost()},
          {"smt_siblings", to_vector(core.smt_siblings())},
          {"operations", core.operations()},
          {"busy_seconds", core.busy_seconds()},
          {"steps", core.steps()},
          {"step_slowdown", core.step_slowdown()},
          {"transactions",
           {{"starts", counters.starts()},
            {"commits", counters.commits()},
            {"aborts_conflict", counters.aborts_conflict()},
            {"aborts_capacity", counters.aborts_capacity()},
            {"aborts_explicit", counters.aborts_explicit()},
            {"aborts_other", counters.aborts_other()},
            {"committed_cycles", counters.committed_cycles()},
            {"wasted_cycles", counters.wasted_cycles()},
            {"backoffs", counters.backoffs()},
            {"give_ups", counters.give_ups()}}}};
}

// Empty while the daemon is sealed.
std::string identity_of(const v1::Status& status) {
  return status.audit_public_key().empty() ? "" : to_hex(sha256(status.audit_public_key()));
}

Json json_of(const v1::Status& status) {
  Json cores = Json::array();
  for (const v1::Core& core : status.cores()) cores.push_back(json_of(core));
  const std::string& audit_key = status.audit_public_key();
  return {{"sealed", status.sealed()},
          {"initialized", status.initialized()},
          {"serving", status.serving()},
          {"protection", cli::json_of(status.protection())},
          {"version", status.version()},
          {"backend", status.backend()},
          {"engine", status.engine()},
          {"register_engine", status.register_engine()},
          {"store_id", status.store_id()},
          {"store_identity", identity_of(status)},
          {"master_key_epoch", status.master_key_epoch()},
          {"anchor", status.anchor()},
          {"generation", status.generation()},
          {"root", status.root()},
          {"audit_public_key", audit_key.empty() ? "" : to_pem("PUBLIC KEY", audit_key)},
          {"cores", cores},
          {"caller", to_vector(status.caller())},
          {"pending_approvals", to_vector(status.pending_approvals())},
          {"open_approvals", to_vector(status.open_approvals())},
          {"warnings", to_vector(status.warnings())}};
}

std::string state_of(const v1::Status& status) {
  if (!status.initialized()) return "not initialised; run `pudica init`";
  if (status.sealed()) return "sealed; run `pudica unseal`";
  return status.serving() ? "unsealed and serving" : "unsealed, but not serving";
}

void add_protection(const v1::Status& status, Table& table) {
  const v1::Protection& protection = status.protection();
  table.push_back({"Master key", protection.master_key() == v1::MASTER_KEY_HOME_DEBUG_REGISTERS
                                     ? "debug-registers: in the CPUs, and nowhere in RAM"
                                     : "user-registers: out of the daemon's memory, but the kernel "
                                       "saves them in its own"});
  std::string exposure = "no: a step keeps secrets in a small arena, and then wipes it";
  if (protection.registers_only()) exposure = "yes: no secret is stored in the clear";
  if (status.register_engine() == "avx2") exposure += ", unless an NMI saves the general registers";
  table.push_back({"Registers only", exposure});
  table.push_back({"Transactional",
                   protection.transactional() ? "yes: a read from outside aborts the step" : "no"});
  table.push_back({"Virtualized", protection.virtualized()
                                      ? "yes: the hypervisor keeps the registers in the host's RAM"
                                      : "no"});
}

std::string describe(const v1::Core& core) {
  std::string text = cat("CPU ", core.cpu(), ", ", core.operations(), " operations");
  for (const uint32_t sibling : core.smt_siblings())
    text += cat(", SMT sibling ", sibling, " online");
  return core.key_lost() ? text + ", HAS LOST THE MASTER KEY" : text;
}

Result<> print_status(const Globals& globals, const v1::Status& status) {
  if (globals.json) return print_json(json_of(status));

  Table table{{"State", state_of(status)},
              {"Daemon", cat("pudicad ", status.version(), ", ", status.backend(), " backend, ",
                             status.engine(), " engine")}};
  if (!status.register_engine().empty())
    table.back().back() += cat(" (", status.register_engine(), ")");
  add_protection(status, table);
  if (status.initialized()) {
    table.push_back({"Store", cat(status.store_id(), ", generation ", status.generation())});
  }
  if (!status.sealed())
    table.back().back() += cat(", master key epoch ", status.master_key_epoch());
  if (!identity_of(status).empty()) table.push_back({"Identity", identity_of(status)});
  table.push_back({"Anchor", status.anchor() == "file"
                                 ? "file: it does not stop a rollback of the whole disk"
                                 : status.anchor()});
  if (!status.root().empty()) table.push_back({"Root", status.root()});
  for (const v1::Core& core : status.cores()) table.push_back({"Core", describe(core)});
  if (status.pending_approvals_size() + status.open_approvals_size() > 0) {
    table.push_back(
        {"Approvals", cat(status.pending_approvals_size(), " pending, ",
                          status.open_approvals_size(), " open; see `pudica approval list`")});
  }
  table.push_back({"You are", join(to_vector(status.caller()), ", ")});
  for (const std::string& warning : status.warnings()) table.push_back({"Warning", warning});
  return print_table(table);
}

Result<> show_status(const Globals& globals, bool check) {
  const auto status = PUDICA_TRY(call<v1::Status>(globals, "GetStatus", v1::GetStatusRequest()));
  PUDICA_TRY(print_status(globals, status));
  if (!check || status.serving()) return {};
  return Error{Category::kUnavailable, "NOT_SERVING", cat("the daemon is ", state_of(status))};
}

}  // namespace

Json json_of(const v1::Protection& protection) {
  const bool in_kernel = protection.master_key() == v1::MASTER_KEY_HOME_DEBUG_REGISTERS;
  return {{"master_key", in_kernel ? "debug-registers" : "user-registers"},
          {"registers_only", protection.registers_only()},
          {"transactional", protection.transactional()},
          {"virtualized", protection.virtualized()}};
}

void add_status_command(Command top) {
  Command command = top.command("status", "Show the daemon's state and the protection in force");
  const auto check = std::make_shared<bool>();
  command.flag("--check", *check, "Exit with 1 unless the daemon serves");
  command.action([=](const Globals& globals) { return show_status(globals, *check); });
}

}  // namespace pudica::cli
