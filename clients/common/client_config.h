// The settings that the CLI and the PKCS#11 module share. docs/reference/clients.md lists them.
#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shared/base/result.h"

namespace pudica::client {

// A Unix socket, or a host that is reached over mutual TLS.
struct Endpoint {
  std::string text;  // As it was written. gRPC takes it as a target.
  std::string path;  // Of a Unix socket; otherwise empty.
  std::string host;  // Without the brackets of an IPv6 address.
  std::string port;

  [[nodiscard]] bool is_unix() const { return !path.empty(); }
};

// Paths of PEM files. All three are set if any endpoint is a host; `key` may equal `cert`.
struct TlsSettings {
  std::string ca;
  std::string cert;
  std::string key;
  std::string server_name;  // Expected in the server's certificate, if not the endpoint's host.

  bool operator==(const TlsSettings&) const = default;
};

struct Config {
  std::string file;                 // The file that was read, if there was one.
  std::vector<Endpoint> endpoints;  // At least one.
  TlsSettings tls;
  std::string store_identity;  // The SHA-256 of the store's identity key, if it is pinned.
  std::chrono::milliseconds timeout{0};  // For one call, with all its retries.
  std::string token_label;
  std::vector<std::string> labels;  // If any, the token lists the keys with these labels alone.
  std::string log;  // Where the PKCS#11 module explains failures: a file, "stderr" or nowhere.
};

// Values by their names in the file, such as {"endpoint", "unix:/a"} or {"tls_ca", "ca.pem"}.
using Overrides = std::map<std::string, std::string, std::less<>>;

// Each setting comes from the first of these that has a value that is not empty: `overrides`, the
// variable PUDICA_<NAME>, the file, the default. The file is `path`, else $PUDICA_CLIENT_CONFIG,
// else the first that exists of ~/.config/pudica/client.toml and /etc/pudica/client.toml.
// A set-uid program ignores the environment. Errors have the reason BAD_CLIENT_CONFIG.
Result<Config> load_config(const Overrides& overrides = {}, const std::string& path = {});

// A SHA-256 in hex, in either case, with any colons and spaces.
std::optional<std::string> parse_fingerprint(std::string text);

// "unix:PATH" or "HOST:PORT", or several with commas between them.
Result<std::vector<Endpoint>> parse_endpoints(std::string_view list);

}  // namespace pudica::client
