// Tells who is calling, under the rules and revocations now in force.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>

#include "policy/caller.h"
#include "shared/base/lru_cache.h"

namespace pudica::policy {

class TlsContext;

// What the transport has established: a uid, or the certificates (PEM) of a TLS handshake.
struct Credential {
  std::optional<uint32_t> uid;
  std::string_view certificate;
  std::string_view intermediates;
  std::string_view address;
};

// Safe to call from any thread.
class CallerResolver {
 public:
  struct Settings {
    std::shared_ptr<const Rules> rules = std::make_shared<Rules>();
    std::shared_ptr<const TlsContext> tls;  // Null without TLS.
  };

  // Every later call and stream message is judged by these.
  void configure(Settings settings);
  [[nodiscard]] Settings settings() const;

  // Never null. Whether the caller is to be believed is for Caller::authenticate to say.
  CallerPointer identify(const Credential& credential);
  // While this stays the same, so does what identify() says of a credential.
  [[nodiscard]] uint64_t generation() const { return generation_; }

 private:
  static constexpr size_t kCacheBytes = size_t{16} << 20;

  mutable std::mutex mutex_;
  Settings settings_;
  std::atomic<uint64_t> generation_ = 0;
  LruCache<CallerPointer> callers_{kCacheBytes};
};

}  // namespace pudica::policy
