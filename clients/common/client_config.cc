#include "common/client_config.h"

#include <sys/un.h>
#include <toml++/toml.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>

#include "shared/base/file.h"
#include "shared/base/text.h"
#include "shared/base/toml_depth.h"

namespace pudica::client {
namespace {

struct Setting {
  std::string_view name;
  const char* variable;
  std::string_view fallback;
  bool is_path = false;
};

constexpr std::array<Setting, 10> kSettings = {{
    {"endpoint", "PUDICA_ENDPOINT", "unix:/run/pudica/pudica.sock"},
    {"tls_ca", "PUDICA_TLS_CA", "", true},
    {"tls_cert", "PUDICA_TLS_CERT", "", true},
    {"tls_key", "PUDICA_TLS_KEY", "", true},
    {"tls_server_name", "PUDICA_TLS_SERVER_NAME", ""},
    {"store_identity", "PUDICA_STORE_IDENTITY", ""},
    {"timeout", "PUDICA_TIMEOUT", "10"},
    {"token_label", "PUDICA_TOKEN_LABEL", "pudica"},
    {"pkcs11_labels", "PUDICA_PKCS11_LABELS", ""},
    {"pkcs11_log", "PUDICA_PKCS11_LOG", ""},
}};
constexpr size_t kMaxFileSize = 65536;
constexpr size_t kMaxTokenLabelSize = 32;

Error bad(std::string message) {
  return {Category::kInvalidArgument, "BAD_CLIENT_CONFIG", std::move(message)};
}

std::string variable(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> items;
  for (const std::string& part : split(list, ',')) {
    if (!trim(part).empty()) items.emplace_back(trim(part));
  }
  return items;
}

std::string find_file() {
  if (std::string named = variable("PUDICA_CLIENT_CONFIG"); !named.empty()) return named;
  std::string folder = variable("XDG_CONFIG_HOME");
  if (folder.empty() && !variable("HOME").empty()) folder = variable("HOME") + "/.config";
  for (const std::string& base : {folder, std::string("/etc")}) {
    std::string path = base + "/pudica/client.toml";
    if (!base.empty() && access(path.c_str(), F_OK) == 0) return path;
  }
  return {};
}

// A value as its environment variable would spell it.
std::optional<std::string> spell(std::string_view name, const toml::node& node) {
  if (name == "timeout" && node.is_number()) {
    std::array<char, 32> text{};
    return std::string(text.data(),
                       std::to_chars(text.begin(), text.end(), node.value_or(0.0)).ptr);
  }
  const bool is_list = name == "endpoint" || name == "pkcs11_labels";
  if (is_list && node.is_homogeneous(toml::node_type::string) && node.is_array()) {
    std::vector<std::string> parts;
    for (const toml::node& part : *node.as_array()) parts.push_back(part.as_string()->get());
    return join(parts, ",");
  }
  return node.value_exact<std::string>();
}

Result<toml::table> parse_file(const std::string& path) {
  const Result<std::string> text = read_file(path, kMaxFileSize);
  if (!text.ok()) return bad(text.error().message);
  if (text->find('\0') != std::string::npos) {
    return bad(cat(quote(path), " is not UTF-8 text; save it as UTF-8"));
  }
  if (const std::optional<size_t> line = find_deep_toml_line(*text)) {
    return bad(cat(quote(path), ", line ", *line, ": ", kTomlTooDeep));
  }
  try {
    return toml::parse(*text);
  } catch (const toml::parse_error& error) {
    return bad(cat(quote(path), ", line ", error.source().begin.line, ": ",
                   printable(error.description())));
  }
}

Result<Overrides> read_settings(const std::string& path) {
  const toml::table table = PUDICA_TRY(parse_file(path));
  Overrides values;
  for (const auto& [key, node] : table) {
    const std::string place = cat(quote(path), ", line ", node.source().begin.line, ": ");
    const auto* setting = std::ranges::find(kSettings, key.str(), &Setting::name);
    if (setting == kSettings.end()) {
      std::vector<std::string> names;
      names.reserve(kSettings.size());
      for (const Setting& known : kSettings) names.emplace_back(known.name);
      return bad(cat(place, "unknown setting ", quote(key.str()), "; use ", join(names, ", ")));
    }
    std::optional<std::string> value = spell(key.str(), node);
    if (!value) {
      return bad(cat(place, key.str(), " must be ", key == "timeout" ? "a number" : "a string"));
    }
    if (setting->is_path && !value->empty() && !value->starts_with('/')) {
      value->insert(0, path.substr(0, path.rfind('/') + 1));
    }
    values.emplace(key.str(), *value);
  }
  return values;
}

Result<Endpoint> parse_endpoint(std::string_view text) {
  Endpoint endpoint{.text = std::string(text)};
  if (text.starts_with("unix:")) {
    endpoint.path = text.substr(text.starts_with("unix:///") ? 7 : 5);
    if (endpoint.path.size() >= sizeof(sockaddr_un::sun_path)) {
      return bad(cat("the path of ", quote(text), " is too long for a socket; use a shorter one"));
    }
    if (endpoint.is_unix()) return endpoint;
  } else if (const size_t colon = text.rfind(':'); colon != std::string_view::npos) {
    const std::string_view host = text.substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    endpoint.host = bracketed ? host.substr(1, host.size() - 2) : host;
    endpoint.port = text.substr(colon + 1);
    const uint64_t port = parse_number(endpoint.port).value_or(0);
    const bool plain =
        endpoint.host.find_first_of(bracketed ? "/[] " : "/[] :") == std::string::npos;
    if (!endpoint.host.empty() && plain && port >= 1 && port <= 65535) return endpoint;
  }
  return bad(cat(quote(text), " is not an endpoint; write unix:PATH or HOST:PORT"));
}

Result<std::chrono::milliseconds> parse_timeout(std::string_view text) {
  double seconds = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, seconds).ptr != end || std::isnan(seconds) ||
      seconds < 0.001 || seconds > 3600) {
    return bad(cat("the timeout ", quote(text), " is not a number of seconds from 0.001 to 3600"));
  }
  return std::chrono::milliseconds(std::lround(seconds * 1000));
}

Result<> check(const Config& config) {
  if (config.token_label.size() > kMaxTokenLabelSize || !is_printable(config.token_label)) {
    return bad(cat("token_label ", quote(config.token_label), " must be text of at most 32 bytes"));
  }
  for (const Endpoint& endpoint : config.endpoints) {
    if (!endpoint.is_unix() && (config.tls.ca.empty() || config.tls.cert.empty())) {
      return bad(cat(quote(endpoint.text),
                     " needs mutual TLS; set tls_ca, tls_cert and tls_key in ",
                     "client.toml, or PUDICA_TLS_CA, PUDICA_TLS_CERT and PUDICA_TLS_KEY"));
    }
  }
  return {};
}

}  // namespace

Result<std::vector<Endpoint>> parse_endpoints(std::string_view list) {
  std::vector<Endpoint> endpoints;
  for (const std::string& part : split_list(list)) {
    endpoints.push_back(PUDICA_TRY(parse_endpoint(part)));
  }
  if (endpoints.empty()) return bad("no endpoint is named; write unix:PATH or HOST:PORT");
  return endpoints;
}

std::optional<std::string> parse_fingerprint(std::string text) {
  std::erase_if(text, [](char c) { return c == ':' || c == ' '; });
  std::optional<std::string> digest = from_hex(trim(text));
  return digest && digest->size() == 32 ? digest : std::nullopt;
}

Result<Config> load_config(const Overrides& overrides, const std::string& path) {
  Config config{.file = path.empty() ? find_file() : path};
  Overrides values;
  if (!config.file.empty()) values = PUDICA_TRY(read_settings(config.file));
  for (const Setting& setting : kSettings) {
    std::string& value = values[std::string(setting.name)];
    if (value.empty()) value = setting.fallback;
    if (std::string text = variable(setting.variable); !text.empty()) value = std::move(text);
    const auto given = overrides.find(setting.name);
    if (given != overrides.end() && !given->second.empty()) value = given->second;
  }

  config.endpoints = PUDICA_TRY(parse_endpoints(values["endpoint"]));
  config.tls = {values["tls_ca"], values["tls_cert"], values["tls_key"], values["tls_server_name"]};
  if (config.tls.key.empty()) config.tls.key = config.tls.cert;
  if (const std::string& text = values["store_identity"]; !text.empty()) {
    config.store_identity = parse_fingerprint(text).value_or("");
    if (config.store_identity.empty()) {
      return bad(cat("store_identity ", quote(text),
                     " is not 64 hex digits; copy the Identity from `pudica status`"));
    }
  }
  config.timeout = PUDICA_TRY(parse_timeout(trim(values["timeout"])));
  config.token_label = values["token_label"];
  config.labels = split_list(values["pkcs11_labels"]);
  config.log = values["pkcs11_log"];
  PUDICA_TRY(check(config));
  return config;
}

}  // namespace pudica::client
