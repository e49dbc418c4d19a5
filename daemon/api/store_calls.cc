// VerifyStore and Backup.
#include "api/translate.h"
#include "pudica/v1/store.pb.h"

namespace pudica::api {
namespace {

constexpr std::chrono::milliseconds kReportPeriod(200);

template <typename Response>
Result<> send(Call& call, Response& response) {
  describe(call.parts.protection, *response.mutable_protection());
  return call.send(response.SerializeAsString());
}

void describe_progress(uint64_t done, uint64_t total, v1::StoreReport& report) {
  report.set_good_records(done);
  report.set_total_records(total);
}

void describe_findings(const policy::StoreManager::Findings& findings, v1::StoreReport& report) {
  describe_progress(findings.good_rows, findings.good_rows + findings.bad_rows, report);
  for (const std::string& problem : findings.problems) report.add_problems(problem);
}

Result<> verify_store(Call& call, const v1::VerifyStoreRequest& /*request*/,
                      v1::VerifyStoreResponse& response) {
  Clock::time_point next_report;
  const auto progress = [&](uint64_t done, uint64_t total) -> Result<> {
    if (Clock::now() < next_report) return {};
    next_report = Clock::now() + kReportPeriod;
    describe_progress(done, total, *response.mutable_report());
    return send(call, response);
  };
  describe_findings(PUDICA_TRY(call.parts.store.verify(call.attempt, progress)),
                    *response.mutable_report());
  return {};
}

Result<> backup(Call& call, const v1::BackupRequest& /*request*/, v1::BackupResponse& response) {
  // Each piece waits for the next, so that the last is withheld unless the audit log has the call.
  const auto sink = [&](std::string_view bytes) -> Result<> {
    if (!response.data().empty()) PUDICA_TRY(send(call, response));
    response.set_data(std::string(bytes));
    return {};
  };
  const auto progress = [&](uint64_t done, uint64_t total) -> Result<> {
    describe_progress(done, total, *response.mutable_report());
    return {};
  };
  describe_findings(PUDICA_TRY(call.parts.store.back_up(call.attempt, sink, progress)),
                    *response.mutable_report());
  return {};
}

Lane upkeep(std::string_view /*request*/) { return Lane::kUpkeep; }

}  // namespace

std::vector<Method> store_methods() {
  return {
      {.name = "VerifyStore",
       .roles = policy::kAdmin,
       .answer = Typed<verify_store>::answer,
       .lane = upkeep},
      {.name = "Backup", .roles = policy::kAdmin, .answer = Typed<backup>::answer, .lane = upkeep},
  };
}

}  // namespace pudica::api
