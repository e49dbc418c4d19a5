#include "policy/call_recorder.h"

namespace pudica::policy {

audit::Event CallRecorder::event_of(const Attempt& attempt) {
  return {.who = attempt.caller->name(),
          .action = attempt.method,
          .key = attempt.key,
          .key_uid = attempt.key_uid,
          .detail = attempt.quota,
          .address = attempt.caller->address(),
          .serial = attempt.caller->serial(),
          .approval = attempt.approval};
}

void CallRecorder::count(const Attempt& attempt, const Error* error, size_t successes) {
  metrics_.count({.method = attempt.method,
                  .identity = attempt.caller->name(),
                  .key = attempt.key_uid.empty() ? std::string_view() : attempt.key,
                  .error = error,
                  .quota = attempt.quota,
                  .busy = attempt.busy,
                  .successes = successes});
}

void CallRecorder::refuse(const Attempt& attempt, const Error& error) {
  audit::Event event = event_of(attempt);
  event.outcome = error.reason;
  audit_.record_refusal(event);
  count(attempt, &error);
}

}  // namespace pudica::policy
