#include "policy/gate.h"

#include "common/text.h"
#include "policy/trust.h"

namespace pudica::policy {
namespace {

Identity identity_of(const Credential& credential, const Trust* trust) {
  if (credential.uid) return {{cat("uid:", *credential.uid)}};
  if (trust != nullptr) return trust->verify(credential.certificate, credential.intermediates);
  return {.flaw = Error{Category::kUnauthenticated, "CERTIFICATE_UNTRUSTED",
                        "the daemon cannot tell who is calling; connect again"}};
}

}  // namespace

void Gate::configure(Settings settings) {
  const std::lock_guard lock(mutex_);
  settings_ = std::move(settings);
  callers_.clear();
}

Gate::Settings Gate::settings() const {
  const std::lock_guard lock(mutex_);
  return settings_;
}

CallerPointer Gate::identify(const Credential& credential) {
  const std::string name = credential.uid
                               ? cat(*credential.uid)
                               : cat(":", credential.certificate, credential.intermediates);
  std::unique_lock lock(mutex_);
  if (const CallerPointer* known = callers_.find(name)) return *known;
  const Settings used = settings_;
  lock.unlock();

  auto caller =
      std::make_shared<const Caller>(identity_of(credential, used.trust.get()), used.rules);

  lock.lock();
  if (used.rules == settings_.rules && used.trust == settings_.trust) {
    callers_.put(name, caller, 1024 + 2 * name.size());
  }
  return caller;
}

}  // namespace pudica::policy
