#include "observe/snapshot_series.h"

#include <algorithm>
#include <map>

#include "shared/base/text.h"

namespace pudica::observe {
namespace {

using Labels = std::vector<prometheus::ClientMetric::Label>;

const int64_t kStartTime = unix_seconds();

class Families {
 public:
  // A name that ends in _total is a counter's, and any other a gauge's.
  template <typename Number>
  void add(std::string_view name, std::string_view help, Number value, Labels labels = {}) {
    const std::string full_name = cat("pudica_", name);
    auto family = std::ranges::find(families_, full_name, &prometheus::MetricFamily::name);
    if (family == families_.end()) {
      using prometheus::MetricType;
      const MetricType type = name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge;
      family = families_.insert(family, {full_name, std::string(help), type, {}});
    }
    prometheus::ClientMetric& metric = family->metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
  }

  std::vector<prometheus::MetricFamily> take() { return std::move(families_); }

 private:
  std::vector<prometheus::MetricFamily> families_;
};

void add_daemon(Families& out, const Snapshot& now) {
  out.add("build_info", "The daemon's version, backend and engine.", 1,
          {{"version", PUDICA_VERSION}, {"backend", now.backend}, {"engine", now.engine}});
  for (const char* name : {"avx512", "avx2"}) {
    out.add("register_engine", "1 for the register engine in use.", now.register_engine == name,
            {{"name", name}});
  }
  out.add("start_time_seconds", "When the daemon started.", kStartTime);
  out.add("sealed", "1 while the daemon does not hold the master key.", now.sealed);
  out.add("serving", "1 while the daemon can sign.", now.serving);
  out.add("queue_depth", "Operations that wait for a signing core.", now.queue_depth);
  out.add("connections", "Open client connections.", now.connections);
  out.add("config_last_reload_successful", "0 if a bad file left older settings in force.",
          now.last_reload_ok);

  const Protection& protection = now.protection;
  for (const auto& [fact, holds] :
       {std::pair{"debug_registers", protection.master_key == MasterKeyHome::kDebugRegisters},
        {"registers_only", protection.registers_only},
        {"transactional", protection.transactional}}) {
    out.add("protection", "1 for each protection that is in force.", holds, {{"fact", fact}});
  }
  out.add("virtualized", "1 in a virtual machine.", protection.virtualized);

  // A renewed CA often stands beside its predecessor under one name, and then the later counts.
  std::map<Labels, int64_t> expiries;
  for (const CertificateExpiry& each : now.certificates) {
    int64_t& expiry = expiries[{{"role", each.role}, {"name", printable(each.name)}}];
    expiry = std::max(expiry, each.not_after);
  }
  for (const auto& [labels, expiry] : expiries) {
    out.add("certificate_expiry_timestamp_seconds", "When a TLS certificate or CRL runs out.",
            expiry, labels);
  }
}

void add_core(Families& out, const CoreReport& core) {
  const prometheus::ClientMetric::Label id{"core", std::to_string(core.cpu)};
  const pudica_counters& counted = core.counters;
  out.add("core_key_lost", "1 if the core no longer has the master key.", core.key_lost, {id});
  out.add("core_busy_seconds_total", "Time spent computing.", to_seconds(core.busy), {id});
  out.add("core_operations_total", "Engine operations run.", core.operations, {id});
  out.add("core_groups_total", "Groups of operations given to the engine.", core.groups, {id});
  out.add("core_steps_total", "Sealed steps completed.", counted.steps, {id});
  out.add("step_slowdown_ratio", "The time of recent steps over that of the quickest seen.",
          core.step_slowdown, {id});

  out.add("transaction_starts_total", "Transactions begun.", counted.starts, {id});
  out.add("transaction_commits_total", "Transactions committed.", counted.commits, {id});
  for (const auto& [cause, aborts] : {std::pair{"conflict", counted.aborts_conflict},
                                      {"capacity", counted.aborts_capacity},
                                      {"explicit", counted.aborts_explicit},
                                      {"other", counted.aborts_other}}) {
    out.add("transaction_aborts_total", "Transactions aborted.", aborts, {id, {"cause", cause}});
  }
  out.add("transaction_committed_cycles_total", "TSC cycles in transactions that committed.",
          counted.committed_cycles, {id});
  out.add("transaction_wasted_cycles_total", "TSC cycles in transactions that aborted.",
          counted.wasted_cycles, {id});
  out.add("transaction_backoffs_total", "Pauses after a run of aborts.", counted.backoffs, {id});
  out.add("transaction_give_ups_total", "Operations that failed because of aborts.",
          counted.give_ups, {id});
}

void add_store(Families& out, const Snapshot& now) {
  const store::Counters& counted = now.store_counters;
  out.add("keys", "Keys in the store; 0 while sealed.", now.keys);
  out.add("master_key_epoch", "1, and one more after each rotation.", now.store.master.epoch);
  out.add("store_generation", "The newest generation of the store that this daemon has seen.",
          now.store.generation);
  out.add("store_out_of_touch_seconds", "Since the newest state of etcd was last confirmed.",
          now.store_silence_seconds);
  out.add("store_commits_total", "Changes written to the store.", counted.commits);
  out.add("store_damaged_reads_total", "Rows and pages that failed verification.",
          counted.damaged_reads);
  out.add("store_anchor_failures_total", "Failed writes of the store's anchor.",
          counted.anchor_failures);
  out.add("store_page_loads_total", "Merkle pages read and verified.", counted.page_loads);
  out.add("store_cached_pages", "Merkle pages in the cache.", counted.cached_pages);
  out.add("store_unsaved_stops", "Keys that are stopped in this daemon's memory only.",
          now.held_keys);
  if (now.store_disk.capacity == 0) return;
  out.add("store_free_bytes", "Free space for the store.", now.store_disk.free);
  out.add("store_capacity_bytes", "The size of the store's file system.", now.store_disk.capacity);
}

void add_approvals(Families& out, const Snapshot& now) {
  out.add("approval_rules", "The [[approval]] rules in force.", now.approval_rules);
  out.add("approvals_pending", "Approvals that wait for grants.", now.pending_approvals);
  out.add("approvals_open", "Approvals that their requesters can spend.", now.open_approvals);
}

void add_audit(Families& out, const AuditReport& audit) {
  out.add("audit_writable", "0 while the audit log cannot be written.", audit.writable);
  out.add("audit_sequence", "The number of the last audit record.", audit.last_sequence);
  if (audit.checkpoint_sequence > 0) {
    out.add("audit_checkpoint_sequence", "The last audit record that a checkpoint covers.",
            audit.checkpoint_sequence);
  }
  out.add("audit_uncovered_seconds", "How long a record has waited for a checkpoint.",
          audit.uncovered_seconds);
  out.add("audit_written_bytes_total", "Bytes added to the audit log.", audit.written_bytes);
  out.add("audit_write_failures_total", "Times that the audit log could not be written.",
          audit.write_failures);
  out.add("audit_pruned_files_total", "Audit files removed by retention.", audit.pruned_files);
  out.add("audit_oldest_file_timestamp_seconds", "When the oldest audit file was last written.",
          audit.oldest_file_time);
  out.add("audit_free_bytes", "Free space for the audit log.", audit.free_bytes);
  out.add("audit_capacity_bytes", "The size of the audit log's file system.", audit.capacity_bytes);
  out.add("audit_history_bytes", "The size of the audit history.", audit.history_bytes);
  out.add("audit_history_limit_bytes", "The size at which the audit history is rationed.",
          audit.history_limit_bytes);
  out.add("audit_damage_total", "Times that audit files were found removed, cut or edited.",
          audit.damages);
}

}  // namespace

std::vector<prometheus::MetricFamily> series_of(const Snapshot& snapshot) {
  Families out;
  add_daemon(out, snapshot);
  for (const CoreReport& core : snapshot.cores) add_core(out, core);
  add_store(out, snapshot);
  add_approvals(out, snapshot);
  add_audit(out, snapshot.audit);
  return out.take();
}

}  // namespace pudica::observe
