// GetStatus and GetMetrics.
#include "api/translate.h"
#include "shared/base/cpus.h"
#include "shared/base/text.h"

namespace pudica::api {
namespace {

void describe_core(const CoreReport& report, v1::Core& core) {
  const pudica_counters& counters = report.counters;
  core.set_cpu(report.cpu);
  core.set_key_lost(report.key_lost);
  for (const int sibling : smt_siblings(report.cpu)) core.add_smt_siblings(sibling);
  core.set_operations(report.operations);
  core.set_busy_seconds(to_seconds(report.busy));
  core.set_steps(counters.steps);
  core.set_step_slowdown(report.step_slowdown);

  v1::TransactionCounters& out = *core.mutable_transactions();
  out.set_starts(counters.starts);
  out.set_commits(counters.commits);
  out.set_aborts_conflict(counters.aborts_conflict);
  out.set_aborts_capacity(counters.aborts_capacity);
  out.set_aborts_explicit(counters.aborts_explicit);
  out.set_aborts_other(counters.aborts_other);
  out.set_committed_cycles(counters.committed_cycles);
  out.set_wasted_cycles(counters.wasted_cycles);
  out.set_backoffs(counters.backoffs);
  out.set_give_ups(counters.give_ups);
}

void add_warnings(const observe::Snapshot& snapshot, v1::Status& status) {
  std::vector<std::string> shared;
  std::vector<std::string> lost;
  for (const v1::Core& core : status.cores()) {
    if (!core.smt_siblings().empty()) shared.push_back(cat(core.cpu()));
    if (core.key_lost()) lost.push_back(cat(core.cpu()));
  }
  if (!shared.empty()) {
    status.add_warnings(cat("signing CPUs with an SMT sibling online: ", join(shared, ","),
                            "; a program on the sibling shares their cache"));
  }
  if (!lost.empty()) {
    status.add_warnings(
        cat("signing CPUs that lost the master key: ", join(lost, ","), "; run `pudica unseal`"));
  }
  if (!snapshot.audit.writable) {
    status.add_warnings("the audit log cannot be written, so signing has stopped; free its disk");
  } else if (snapshot.audit.space_low) {
    status.add_warnings(cat("the audit log's disk has only ", snapshot.audit.free_bytes >> 20,
                            " MiB free; signing stops when it is full"));
  }
  if (snapshot.audit.history_bytes > snapshot.audit.history_limit_bytes / 4 * 3) {
    status.add_warnings("the audit history is nearly full; archive it or raise audit.history_mib");
  }
  if (snapshot.audit.damages > 0) {
    status.add_warnings("audit files were removed, cut or edited; run `pudica audit verify`");
  }
  if (const store::DiskSpace& disk = snapshot.store_disk;
      disk.free < std::min(disk.capacity / 10, uint64_t{1} << 30)) {
    status.add_warnings(cat("the store's disk is nearly full, with ", disk.free >> 20,
                            " MiB free; new keys and daily caps need room there"));
  }
  if (snapshot.held_keys != 0) {
    status.add_warnings(
        cat("keys that are stopped on this node only, until it restarts: ", snapshot.held_keys,
            "; make room in the store, and disable or delete them again"));
  }
  if (!snapshot.slots_beside_split.empty()) {
    status.add_warnings(cat("slots that one person can open stand beside a split one: ",
                            printable(join(snapshot.slots_beside_split, ", ")),
                            "; run `pudica slot remove` for each, then `pudica store rotate`"));
  }
  if (!snapshot.store_is_live) {
    status.add_warnings("this node is cut off from etcd, so signing has stopped; see the log");
  }
  if (!snapshot.last_reload_ok) {
    status.add_warnings("the last reload failed and older settings are in force; see the log");
  }
}

Result<> get_status(Call& call, const v1::GetStatusRequest& /*request*/, v1::Status& status) {
  const observe::Snapshot snapshot = call.parts.snapshot();
  status.set_sealed(snapshot.sealed);
  status.set_serving(snapshot.serving);
  status.set_initialized(snapshot.store.initialized);
  status.set_version(PUDICA_VERSION);
  status.set_backend(snapshot.backend);
  status.set_engine(snapshot.engine);
  status.set_register_engine(snapshot.register_engine);
  status.set_store_id(to_hex(snapshot.store.store_id));
  status.set_anchor(snapshot.store.anchor);
  status.set_generation(snapshot.store.generation);
  status.set_root(snapshot.store.root);
  if (!snapshot.sealed) {
    status.set_master_key_epoch(snapshot.store.master.epoch);
    if (const auto key = call.parts.audit_public_key(); key.ok()) status.set_audit_public_key(*key);
  }
  for (const CoreReport& report : snapshot.cores) describe_core(report, *status.add_cores());
  for (const std::string& name : call.attempt.caller->names()) status.add_caller(name);
  for (const std::string& warning : call.parts.standing_warnings) status.add_warnings(warning);
  add_warnings(snapshot, status);
  const policy::LiveApprovals live = call.parts.approvals.live(call.attempt.caller.get());
  for (const std::string& id : live.pending) status.add_pending_approvals(id);
  for (const std::string& id : live.open) status.add_open_approvals(id);
  return {};
}

Result<> get_metrics(Call& call, const v1::GetMetricsRequest& /*request*/,
                     v1::GetMetricsResponse& response) {
  PUDICA_TRY(call.attempt.caller->require_over_all_keys(policy::kAdmin));
  for (const observe::Sample& sample : call.parts.recorder.metrics().samples()) {
    v1::Sample& out = *response.add_samples();
    out.set_name(sample.name);
    for (const auto& [name, value] : sample.labels) (*out.mutable_labels())[name] = value;
    out.set_value(sample.value);
  }
  return {};
}

}  // namespace

std::vector<Method> status_methods() {
  return {
      {.name = "GetStatus",
       .roles = policy::kAnyPart,
       .answer = Typed<get_status>::answer,
       .works_while_sealed = true},
      {.name = "GetMetrics",
       .roles = policy::kAdmin,
       .answer = Typed<get_metrics>::answer,
       .works_while_sealed = true},
  };
}

}  // namespace pudica::api
