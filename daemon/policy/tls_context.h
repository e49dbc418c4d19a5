// The TLS files at one moment: the server's own certificate, and whom it believes.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "observe/snapshot.h"
#include "policy/caller.h"
#include "policy/tls_files.h"

namespace pudica::policy {

// It never changes, so any thread may use it.
class TlsContext {
 public:
  // Fails, naming the file, unless the files are sound and belong together.
  static Result<std::shared_ptr<const TlsContext>> load(const TlsFiles& files);
  TlsContext();
  ~TlsContext();

  // For a client that has proved that it holds the key of `certificate`. Both are PEM.
  [[nodiscard]] Identity verify(std::string_view certificate, std::string_view intermediates) const;

  // As clean PEM, for the TLS library.
  std::string certificate_chain;
  std::string private_key;
  std::string client_cas;

  std::vector<observe::CertificateExpiry> expiries;

 private:
  struct Authorities;

  Result<> load_own(const TlsFiles& files);
  Result<> load_authorities(const TlsFiles& files);

  std::unique_ptr<Authorities> authorities_;
};

}  // namespace pudica::policy
