// HOST:PORT, as [tls] and a client's endpoint have it.
#pragma once

#include <arpa/inet.h>

#include <string>

#include "shared/base/text.h"

namespace pudica::cli::tls {

inline bool is_ip_address(const std::string& host) {
  in6_addr bytes{};
  return inet_pton(AF_INET, host.c_str(), &bytes) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &bytes) == 1;
}

struct Address {
  // `text` must have passed config::check_address.
  static Address of(const std::string& text) {
    const size_t colon = text.rfind(':');
    const size_t bracket = text.starts_with('[') ? 1 : 0;
    return {text.substr(bracket, colon - 2 * bracket), text.substr(colon + 1)};
  }

  [[nodiscard]] bool is_every_address() const {
    return host.find_first_not_of("0.:") == std::string::npos;
  }

  [[nodiscard]] std::string text() const {
    return host.find(':') == std::string::npos ? cat(host, ":", port) : cat("[", host, "]:", port);
  }

  std::string host;  // without brackets
  std::string port;
};

}  // namespace pudica::cli::tls
