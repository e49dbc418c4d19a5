#include "cli/monitor/top_frame.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>

#include "shared/base/text.h"

namespace pudica::cli::top {
namespace {

struct Column {
  const char* member;
  const char* heading;
  double scale = 1;
  int decimals = 0;
  const char* unit = "";
};

constexpr auto kCoreColumns = std::to_array<Column>({{"core", "CORE"},
                                                     {"busy", "BUSY", 100, 0, "%"},
                                                     {"operations", "OPS/S"},
                                                     {"slowdown", "SLOWDOWN", 1, 2},
                                                     {"conflict_aborts", "CONFLICT/S"},
                                                     {"capacity_aborts", "CAPACITY/S"},
                                                     {"other_aborts", "OTHER/S"},
                                                     {"wasted_cycles", "WASTED", 100, 1, "%"}});
constexpr auto kCallerColumns = std::to_array<Column>({{"identity", "CALLER"},
                                                       {"requests", "REQ/S"},
                                                       {"cores", "CORES", 1, 2},
                                                       {"over_quota", "OVER QUOTA/S"},
                                                       {"shed", "SHED/S"},
                                                       {"denied", "DENIED/S"}});
constexpr auto kKeyColumns = std::to_array<Column>(
    {{"key", "KEY"}, {"operations", "OPS/S"}, {"over_quota", "OVER QUOTA/S"}});
constexpr auto kErrorColumns = std::to_array<Column>({{"reason", "ERROR"}, {"requests", "REQ/S"}});

using Members = std::vector<std::pair<const char*, Figures>>;

// An object for each name that any of the members has a figure above zero for.
Json rows_of(const char* name_member, const Members& members) {
  std::map<std::string, double> weights;
  for (const auto& [member, figures] : members) {
    for (const auto& [name, figure] : figures) weights[name] += name.empty() ? 0 : figure;
  }
  std::vector<std::pair<std::string, double>> busiest(weights.begin(), weights.end());
  std::ranges::stable_sort(busiest, std::greater(), [](const auto& each) { return each.second; });

  Json rows = Json::array();
  for (const auto& [name, weight] : busiest) {
    if (weight <= 0) break;
    Json& row = rows.emplace_back(Json{{name_member, name}});
    for (const auto& [member, figures] : members) {
      row[member] = figures.contains(name) ? figures.at(name) : 0;
    }
  }
  return rows;
}

Json cores_of(const Rates& rates) {
  Json cores = Json::array();
  for (const auto& [name, lost] : rates.gauges("core_key_lost", "core")) {
    const std::string core = name;
    const auto rate = [&](std::string_view series) { return rates.rates(series, "core")[core]; };
    Figures aborts = rates.rates("transaction_aborts_total", "cause", {{"core", core}});
    const double wasted = rate("transaction_wasted_cycles_total");
    const double cycles = wasted + rate("transaction_committed_cycles_total");
    cores.push_back({{"core", core},
                     {"key_lost", lost > 0},
                     {"busy", rate("core_busy_seconds_total")},
                     {"operations", rate("core_operations_total")},
                     {"slowdown", rates.gauges("step_slowdown_ratio", "core")[core]},
                     {"conflict_aborts", aborts["conflict"]},
                     {"capacity_aborts", aborts["capacity"]},
                     {"other_aborts", aborts["other"] + aborts["explicit"]},
                     {"wasted_cycles", cycles > 0 ? wasted / cycles : 0}});
  }
  return cores;
}

std::string fixed(double number, int decimals = 0) {
  std::array<char, 48> text{};
  const auto result =
      std::to_chars(text.begin(), text.end(), number, std::chars_format::fixed, decimals);
  return result.ec == std::errc() ? std::string(text.data(), result.ptr) : "?";
}

std::string milliseconds(double seconds) { return fixed(seconds * 1000, 2) + " ms"; }

std::string draw_rows(const Json& rows, std::span<const Column> columns, size_t limit) {
  if (rows.empty()) return "";
  Table table(1 + std::min(limit, rows.size()));
  for (const Column& column : columns) {
    table[0].emplace_back(column.heading);
    for (size_t i = 1; i < table.size(); ++i) {
      const Json& cell = rows[i - 1][column.member];
      table[i].push_back(cell.is_string()
                             ? cell.get<std::string>()
                             : fixed(cell.get<double>() * column.scale, column.decimals) +
                                   column.unit);
    }
  }
  return "\n" + format_table(table);
}

std::string headline(const Json& frame) {
  std::string state = frame["serving"] ? "Serving" : "NOT SERVING";
  if (frame["sealed"]) state = "SEALED";
  const Json& protection = frame["protection"];
  std::vector<std::string> facts{protection["master_key"]};
  if (protection["registers_only"]) facts.emplace_back("registers-only");
  if (protection["transactional"]) facts.emplace_back("transactional");
  if (protection["virtualized"]) facts.emplace_back("virtualized");
  std::string text = cat(state, ": ", join(facts, ", "), "\n");
  if (!frame["audit_writable"]) text += "THE AUDIT LOG CANNOT BE WRITTEN\n";
  if (frame["store_damaged"]) text += "THE STORE IS DAMAGED\n";
  for (const Json& core : frame["cores"]) {
    if (!core["key_lost"]) continue;
    text += cat("CORE ", printable(core["core"].get<std::string>()), " HAS LOST THE MASTER KEY\n");
  }
  return text;
}

}  // namespace

Json make_frame(const Rates& rates, const v1::Protection& protection) {
  const auto by_caller = [&](std::string_view name) { return rates.rates(name, "identity"); };
  const auto whole = [&](std::string_view name) {
    return static_cast<uint64_t>(rates.gauge(name));
  };
  return {{"sealed", whole("sealed") > 0},
          {"serving", whole("serving") > 0},
          {"protection", json_of(protection)},
          {"audit_writable", whole("audit_writable") > 0},
          {"audit_free_bytes", whole("audit_free_bytes")},
          {"store_damaged", whole("store_damaged_reads_total") > 0},
          {"connections", whole("connections")},
          {"queue_depth", whole("queue_depth")},
          {"requests", rates.rate("requests_total")},
          {"latency_p50_seconds", rates.quantile("request_duration_seconds", 0.5)},
          {"latency_p99_seconds", rates.quantile("request_duration_seconds", 0.99)},
          {"queue_wait_p99_seconds", rates.quantile("queue_wait_seconds", 0.99)},
          {"cores", cores_of(rates)},
          {"callers", rows_of("identity", {{"requests", by_caller("client_requests_total")},
                                           {"cores", by_caller("client_busy_seconds_total")},
                                           {"over_quota", by_caller("quota_rejections_total")},
                                           {"shed", by_caller("shed_requests_total")},
                                           {"denied", by_caller("denials_total")}})},
          {"keys", rows_of("key", {{"operations", rates.rates("key_operations_total", "key")},
                                   {"over_quota", rates.rates("quota_rejections_total", "key")}})},
          {"errors", rows_of("reason", {{"requests", rates.rates("errors_total", "reason")}})}};
}

std::string draw(const Json& frame, size_t rows) {
  return cat(headline(frame), fixed(frame["requests"]), " requests/s, p50 ",
             milliseconds(frame["latency_p50_seconds"]), ", p99 ",
             milliseconds(frame["latency_p99_seconds"]), "; ", fixed(frame["connections"]),
             " connections\n", fixed(frame["queue_depth"]), " queued, p99 wait ",
             milliseconds(frame["queue_wait_p99_seconds"]), "; ",
             fixed(frame["audit_free_bytes"].get<double>() / (1 << 30), 1),
             " GiB free for the audit log\n", draw_rows(frame["cores"], kCoreColumns, SIZE_MAX),
             draw_rows(frame["callers"], kCallerColumns, rows),
             draw_rows(frame["keys"], kKeyColumns, rows),
             draw_rows(frame["errors"], kErrorColumns, rows));
}

}  // namespace pudica::cli::top
