#pragma once

#include <string>

namespace pudica::policy {

// Paths of PEM files. The config's [tls] table has the same keys.
struct TlsFiles {
  std::string certificate;  // the server's, followed by any intermediates
  std::string key;
  std::string client_ca;  // one or more
  std::string crl;        // one or more; the path may be empty
};

}  // namespace pudica::policy
