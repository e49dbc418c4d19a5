// The way of every use of a key: access, padding, quota, approval, a signing core, the audit log.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "keys/catalog.h"
#include "keys/operation.h"
#include "policy/approval_gate.h"
#include "policy/call_recorder.h"
#include "policy/quotas.h"
#include "signer/signer.h"

namespace pudica::policy {

struct Use {
  std::shared_ptr<const keys::KeyRef> key;
  keys::Request request;
};

struct Answer {
  Result<std::string> output = std::string();
  keys::KeyPointer key;  // Set if there is an output.
};

// Safe to call from any thread but a signing worker.
class KeyOperations {
 public:
  // One answer for each use, or an error that stands for all. It may run on a signing worker.
  using Done = std::function<void(const Result<std::vector<Answer>>&)>;

  KeyOperations(keys::Catalog& catalog, Quotas& quotas, ApprovalGate& approvals, Signer& signer,
                CallRecorder& recorder, bool strict_digest_info)
      : catalog_(catalog),
        quotas_(quotas),
        approvals_(approvals),
        signer_(signer),
        recorder_(recorder),
        strict_digest_info_(strict_digest_info) {}

  // Whether perform() can do without the store, and so will not wait.
  bool is_ready(const Caller& caller, std::span<const Use> uses);

  // Calls `done` once, and tells the recorder of each use. `uses` need not outlast this call.
  void perform(const Attempt& call, std::span<const Use> uses, const Deadline& deadline, Done done);

 private:
  // Adjacent uses that name one key. They share its look-up, and are counted together.
  struct Series {
    Attempt attempt;
    keys::KeyPointer key;  // Null if the look-up failed.
    std::optional<Quotas::Lease> first_lease;
    size_t successes = 0;
    Clock::duration busy{0};  // for those
  };
  // A use that has passed its checks and has a task in the batch.
  struct Accepted {
    size_t place;  // among the answers
    size_t series;
    keys::Prepared prepared;
    Quotas::Lease lease;
    std::string approval;  // that it has spent
    bool is_computed = false;
  };
  struct Work : Batch {
    std::vector<Answer> answers;
    std::vector<Series> series;
    std::vector<Accepted> accepted;
    Done answer;
  };

  Result<> accept(const Use& use, Series& series, Accepted& item);
  // Takes the uses that lack one out of `work`.
  void spend_approvals(const Caller& caller, std::span<const Use> uses, Work& work);
  void conclude(Work& work);
  void count(Work& work);

  keys::Catalog& catalog_;
  Quotas& quotas_;
  ApprovalGate& approvals_;
  Signer& signer_;
  CallRecorder& recorder_;
  const bool strict_digest_info_;
};

}  // namespace pudica::policy
