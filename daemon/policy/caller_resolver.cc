#include "policy/caller_resolver.h"

#include "policy/tls_context.h"
#include "shared/base/text.h"

namespace pudica::policy {
namespace {

Identity identity_of(const Credential& credential, const TlsContext* tls) {
  if (credential.uid) return {{cat("uid:", *credential.uid)}};
  if (tls != nullptr) return tls->verify(credential.certificate, credential.intermediates);
  return {.flaw = Error{Category::kUnauthenticated, "CERTIFICATE_UNTRUSTED",
                        "the daemon cannot tell who is calling; connect again"}};
}

}  // namespace

void CallerResolver::configure(Settings settings) {
  const std::lock_guard lock(mutex_);
  settings_ = std::move(settings);
  callers_.clear();
  ++generation_;
}

CallerResolver::Settings CallerResolver::settings() const {
  const std::lock_guard lock(mutex_);
  return settings_;
}

CallerPointer CallerResolver::identify(const Credential& credential) {
  const std::string name = credential.uid ? cat(*credential.uid)
                                          : cat(":", credential.address, " ",
                                                credential.certificate, credential.intermediates);
  std::unique_lock lock(mutex_);
  if (const CallerPointer* known = callers_.find(name)) return *known;
  const Settings used = settings_;
  lock.unlock();

  Identity identity = identity_of(credential, used.tls.get());
  identity.address = credential.address;
  auto caller = std::make_shared<const Caller>(std::move(identity), used.rules);

  lock.lock();
  if (used.rules == settings_.rules && used.tls == settings_.tls) {
    callers_.put(name, caller, 1024 + 2 * name.size());
  }
  return caller;
}

}  // namespace pudica::policy
