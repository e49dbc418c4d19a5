#include "policy/key_operations.h"

#include "policy/lookup.h"

namespace pudica::policy {
namespace {

bool is_same(const keys::KeyRef& one, const keys::KeyRef& other) {
  return &one == &other || one == other;
}

}  // namespace

bool KeyOperations::is_ready(const Caller& caller, std::span<const Use> uses) {
  const keys::KeyRef* last = nullptr;
  for (const Use& use : uses) {
    const keys::KeyRef& ref = *use.key;
    if (last != nullptr && is_same(*last, ref)) continue;
    last = &ref;
    if (!ref.by_label && !caller.may(kUse, ref.name)) continue;
    std::optional<keys::KeyPointer> key = catalog_.cached(ref);
    if (const keys::KeyPointer named = key.value_or(nullptr); named && named->stored_as) {
      key = catalog_.cached(*named->stored_as);
    }
    if (!key || (*key && !quotas_.is_ready(caller, **key, uses.size()))) return false;
    if (*key && !approvals_.is_free_to_use(caller, **key)) return false;
  }
  return true;
}

Result<> KeyOperations::accept(const Use& use, Series& series, Accepted& item) {
  if (!series.key) {
    keys::KeyPointer key = PUDICA_TRY(look_up_for_use(catalog_, series.attempt, *use.key));
    PUDICA_TRY(signer_.require(*key->public_key.type));
    series.key = std::move(key);
  }
  item.prepared = PUDICA_TRY(keys::prepare(*series.key, use.request, strict_digest_info_));
  item.lease = PUDICA_TRY(
      series.first_lease ? quotas_.charge_again(series.attempt, *series.key, *series.first_lease)
                         : quotas_.charge(series.attempt, *series.key));
  if (!series.first_lease) series.first_lease = item.lease;
  return {};
}

void KeyOperations::perform(const Attempt& call, std::span<const Use> uses,
                            const Deadline& deadline, Done done) {
  const auto work = std::make_shared<Work>();
  work->answers.resize(uses.size());
  work->accepted.reserve(uses.size());
  work->answer = std::move(done);
  work->client = call.caller->name();
  work->deadline = deadline;
  work->tasks.reserve(uses.size());

  for (size_t place = 0; place < uses.size(); ++place) {
    if (place == 0 || !work->series.back().key ||
        !is_same(*uses[place].key, *uses[place - 1].key)) {
      work->series.push_back({call});
    }
    Series& series = work->series.back();
    Accepted item{place, work->series.size() - 1};
    Answer& answer = work->answers[place];
    if (const Result<> accepted = accept(uses[place], series, item); !accepted.ok()) {
      recorder_.refuse(series.attempt, accepted.error());
      series.attempt.quota = {};
      answer.output = accepted.error();
      continue;
    }
    answer.key = series.key;
    work->tasks.push_back({answer.key->public_key.type->algorithm.operation, answer.key->sealed,
                           std::move(item.prepared.input)});
    work->accepted.push_back(std::move(item));
  }
  if (call.caller->meets_use_rules()) spend_approvals(*call.caller, uses, *work);
  if (work->tasks.empty()) {
    work->answer(std::move(work->answers));
    return;
  }

  work->done = [this](Batch& finished) { conclude(static_cast<Work&>(finished)); };
  const Result<> queued = signer_.submit(work);
  if (queued.ok()) return;
  for (const Accepted& item : work->accepted) {
    quotas_.refund(item.lease);
    recorder_.refuse(work->series[item.series].attempt, queued.error());
  }
  work->answer(queued.error());
}

// It comes last, because what is spent is never given back.
void KeyOperations::spend_approvals(const Caller& caller, std::span<const Use> uses, Work& work) {
  std::vector<ApprovalGate::Claim> claims;
  std::vector<size_t> claimants;
  for (size_t i = 0; i < work.accepted.size(); ++i) {
    const Accepted& item = work.accepted[i];
    const keys::Key& key = *work.answers[item.place].key;
    if (approvals_.is_free_to_use(caller, key)) continue;
    claims.push_back({key, uses[item.place].request, item.prepared});
    claimants.push_back(i);
  }
  if (claims.empty()) return;
  Signer::Gathering::let_go();
  approvals_.spend(caller, claims, work.deadline);

  for (size_t n = claims.size(); n-- > 0;) {
    const auto at = static_cast<ptrdiff_t>(claimants[n]);
    Accepted& item = work.accepted[at];
    if (claims[n].outcome.ok()) {
      item.approval = *claims[n].outcome;
      continue;
    }
    quotas_.refund(item.lease);
    recorder_.refuse(work.series[item.series].attempt, claims[n].outcome.error());
    work.answers[item.place] = {claims[n].outcome.error()};
    work.accepted.erase(work.accepted.begin() + at);
    work.tasks.erase(work.tasks.begin() + at);
  }
}

void KeyOperations::conclude(Work& work) {
  if (work.started != Clock::time_point()) {
    recorder_.metrics().time_queue_wait(work.started - work.submitted);
  }
  std::vector<audit::Event> events;
  events.reserve(work.tasks.size());
  for (size_t i = 0; i < work.tasks.size(); ++i) {
    Task& task = work.tasks[i];
    Accepted& item = work.accepted[i];
    Answer& answer = work.answers[item.place];
    Attempt& attempt = work.series[item.series].attempt;
    attempt.busy = task.busy;
    task.busy == Clock::duration::zero() && !task.output.ok() ? quotas_.refund(item.lease)
                                                              : quotas_.finish(item.lease);
    if (!task.output.ok()) {
      recorder_.refuse(attempt, task.output.error());
      answer = {task.output.error()};
      continue;
    }
    // The wait can last for seconds, and a key that was stopped meanwhile must yield nothing.
    const Result<> standing = catalog_.check_standing(*answer.key);
    answer.output =
        standing.ok() ? item.prepared.finish(*std::move(task.output)) : standing.error();
    item.is_computed = true;
    events.push_back(CallRecorder::event_of(attempt));
    events.back().digest = item.prepared.digest.view();
    events.back().approval = item.approval;
    events.back().detail = item.prepared.scheme;
    if (!answer.output.ok()) events.back().outcome = answer.output.error().reason;
  }

  const Result<> logged = events.empty() ? Result<>() : recorder_.audit().record_uses(events);
  if (!logged.ok()) {
    for (const Accepted& item : work.accepted) {
      if (item.is_computed) work.answers[item.place].output = logged.error();
    }
  }
  count(work);
  logged.ok() ? work.answer(std::move(work.answers)) : work.answer(logged.error());
}

void KeyOperations::count(Work& work) {
  for (size_t i = 0; i < work.tasks.size(); ++i) {
    if (!work.accepted[i].is_computed) continue;
    const Result<std::string>& output = work.answers[work.accepted[i].place].output;
    Series& series = work.series[work.accepted[i].series];
    if (output.ok()) {
      ++series.successes;
      series.busy += work.tasks[i].busy;
    } else {
      series.attempt.busy = work.tasks[i].busy;
      recorder_.count(series.attempt, &output.error());
    }
  }
  for (Series& series : work.series) {
    series.attempt.busy = series.busy;
    if (series.successes > 0) recorder_.count(series.attempt, nullptr, series.successes);
  }
}

}  // namespace pudica::policy
