// VerifyStore and Backup.
#include "api/translate.h"
#include "pudica/v1/store.pb.h"
#include "shared/base/text.h"
#include "store/backup/backup.h"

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

Result<> conclude(Call& call, const store::Findings& findings, v1::StoreReport& report) {
  describe_progress(findings.good_rows, findings.good_rows + findings.bad_rows, report);
  for (const std::string& problem : findings.problems) report.add_problems(problem);
  const std::string detail =
      cat(findings.good_rows, " good records, ", findings.bad_rows, " damaged");
  audit::Event event = policy::CallRecorder::event_of(call.attempt);
  event.detail = detail;
  return call.parts.recorder.audit().record_management(event);
}

Result<> verify_store(Call& call, const v1::VerifyStoreRequest& /*request*/,
                      v1::VerifyStoreResponse& response) {
  PUDICA_TRY(call.attempt.caller->require_over_all_keys(policy::kAdmin));
  Clock::time_point next_report;
  const auto progress = [&](uint64_t done, uint64_t total) -> Result<> {
    if (Clock::now() < next_report) return {};
    next_report = Clock::now() + kReportPeriod;
    describe_progress(done, total, *response.mutable_report());
    return send(call, response);
  };
  const store::Findings findings = PUDICA_TRY(call.parts.store.verify(progress));
  return conclude(call, findings, *response.mutable_report());
}

Result<> backup(Call& call, const v1::BackupRequest& /*request*/, v1::BackupResponse& response) {
  PUDICA_TRY(call.attempt.caller->require_over_all_keys(policy::kAdmin));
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
  const store::Findings findings =
      PUDICA_TRY(store::write_backup(call.parts.store, sink, progress));
  return conclude(call, findings, *response.mutable_report());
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
