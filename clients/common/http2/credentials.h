// The client's certificate and key, and the CA that it trusts.
#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <mutex>
#include <string>

#include "common/client_config.h"
#include "shared/base/openssl.h"

namespace pudica::client {

using Ssl = Owned<SSL, SSL_free>;

class Credentials {
 public:
  explicit Credentials(TlsSettings settings) : settings_(std::move(settings)) {}

  [[nodiscard]] const TlsSettings& settings() const { return settings_; }

  // Reads the files if they have changed. It fails only if they have never been read, so a process
  // that has given up the right to read them, or finds them half renewed, goes on with what it has.
  Result<> refresh();

  // The client's side of a TLS connection, which accepts only the server that `endpoint` names.
  Result<Ssl> new_client(const Endpoint& endpoint);

 private:
  const TlsSettings settings_;
  std::mutex mutex_;
  Owned<SSL_CTX, SSL_CTX_free> context_;
  std::string file_versions_;
};

// Why the last OpenSSL call of this thread failed.
std::string openssl_reason();

}  // namespace pudica::client
