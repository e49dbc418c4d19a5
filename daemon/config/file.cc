#include "config/file.h"

#include <sstream>

#include "config/access.h"
#include "config/drop_ins.h"
#include "config/rule_lines.h"
#include "config/table.h"
#include "shared/base/file.h"
#include "shared/base/text.h"
#include "shared/base/toml_depth.h"
#include "store/backends/etcd_address.h"

namespace pudica::config {
namespace {

void read_signing(Table& top, Config& config) {
  for (const char* name : {"backend", "engine", "cores", "transactions", "metrics"}) {
    std::string value;
    top.read(name, value);
    if (top.has(name)) top.check(name, set_option(config, name, value));
  }
  std::vector<std::string> required;
  top.read("require", required);
  if (top.has("require")) top.check("require", set_option(config, "require", join(required, ",")));
  top.read("step_us", config.helper.step_us, 1, 1'000'000);
  top.read("abort_limit", config.helper.abort_limit, 1, 1'000'000);
  top.read("new_keys_only_sign", config.new_keys_only_sign);
  top.read("fixed_steps", config.helper.fixed_steps);
  top.read("allow_weak_keys", config.allow_weak_keys);
  top.read("strict_digest_info", config.strict_digest_info);
}

void read_store(Table& table, store::Options& store) {
  store.path = table.path("path").value_or(store.path);
  if (store.path.string().find("://") != std::string::npos) {
    table.reject("path", "must be a file; an etcd:// address goes in `etcd`");
  }
  store.anchor_file = table.path("anchor_file").value_or(store.anchor_file);
  table.read("tpm", store.tpm);
  table.read("tpm_index", store.tpm_index, 0x01000000, 0x01ffffff);
  table.read("cached_pages", store.cached_pages, 16, 1 << 20);

  table.read("etcd", store.etcd);
  if (table.has("etcd")) {
    const Result<store::EtcdAddress> address = store::parse_etcd_address(store.etcd);
    if (!address.ok()) table.reject("etcd", address.error().message);
  }
  store.etcd_ca = table.path("etcd_ca").value_or("");
  store.etcd_certificate = table.path("etcd_certificate").value_or("");
  store.etcd_key = table.path("etcd_key").value_or("");
  table.read("cutoff_seconds", store.cutoff_seconds, 2, 86400);
  table.read("root", store.root);
}

void read_key_patterns(Table& table, std::string_view key, std::vector<std::string>& patterns) {
  table.read(key, patterns);
  for (const std::string& text : patterns) table.check(key, parse_key_pattern(text));
}

void read_audit(Table& table, observe::AuditOptions& audit) {
  audit.path = table.path("path").value_or(audit.path);
  table.read("file_kib", audit.file_kib, 1, 1 << 30);
  table.read("keep_files", audit.keep_files, 0, 1 << 30);
  table.read("keep_days", audit.keep_days, 0, 36500);
  table.read("checkpoint_seconds", audit.checkpoint_seconds, 1, 3600);
  uint64_t keep_free_mib = 0;
  table.read("keep_free_mib", keep_free_mib, 0, 1 << 30);
  if (table.has("keep_free_mib")) audit.keep_free_mib = keep_free_mib;
  table.read("history_mib", audit.history_mib, 0, 1 << 30);
  read_key_patterns(table, "keep_uses", audit.keep_uses);
  read_key_patterns(table, "summarize_uses", audit.summarize_uses);
}

void read_tls(Table& table, Config& config) {
  table.read("listen", config.server.listen);
  for (const std::string& address : config.server.listen) {
    table.check("listen", check_address(address));
  }
  config.tls = {table.path("certificate").value_or(""), table.path("key").value_or(""),
                table.path("client_ca").value_or(""), table.path("crl").value_or("")};
  for (const char* key : {"listen", "certificate", "key", "client_ca"}) {
    if (!table.has(key)) table.reject(key, "is missing from [tls]: TCP needs mutual TLS");
  }
}

void read_access(Table& top, const std::string& path, Config& config) {
  if (top.has("tls")) {
    if (!config.tls_source.empty()) {
      top.reject("tls", cat("is set in ", config.tls_source, " too; keep one of the two"));
    }
    config.tls_source = path;
  }
  top.read_table("tls", [&](Table& table) { read_tls(table, config); });
  read_rules(top, config.rules);
}

void read_limits(Table& table, Config& config) {
  table.read("connections", config.server.connections, 1, 100'000);
  table.read("connections_per_peer", config.server.connections_per_peer, 1, 100'000);
  table.read("streams", config.server.streams, 1, 100'000);
  table.read("idle_seconds", config.server.idle_seconds, 1, int64_t{7} * 86400);
  table.read("memory_mib", config.server.memory_mib, 64, 1 << 24);
  table.read("queue_ms", config.queue_ms, 1, 600'000);
  table.read("session_key_idle_seconds", config.session_key_idle_seconds, 1, 31 * 86400);
}

std::string fixed_settings_of(toml::table document) {
  for (const char* key : kAccessSettings) document.erase(key);
  std::ostringstream text;
  text << document;
  return text.str();
}

Result<toml::table> parse(const std::string& path, Config& config) {
  const std::string text = PUDICA_TRY(read_file(path, kMaxFileSize));
  config.text_read += text;
  if (text.find('\0') != std::string::npos) {
    return bad_config(cat(path, " is in UTF-16 or is no text; save it as UTF-8"));
  }
  if (const std::optional<size_t> line = find_deep_toml_line(text)) {
    return bad_config(cat(path, ":", *line, ": ", kTomlTooDeep));
  }
  try {
    toml::table document = toml::parse(text);
    add_rule_lines(document, path, config.facts.rules);
    return document;
  } catch (const toml::parse_error& error) {
    return bad_config(cat(path, ":", error.source().begin.line, ": ", error.description()));
  }
}

}  // namespace

Result<> read_config_file(const std::string& path, Config& config) {
  const toml::table document = PUDICA_TRY(parse(path, config));
  Table top(document, path);
  config.server.socket = top.path("socket").value_or(config.server.socket);
  read_signing(top, config);
  top.read_table("store", [&](Table& table) { read_store(table, config.store); });
  top.read_table("audit", [&](Table& table) { read_audit(table, config.audit); });
  top.read_table("limits", [&](Table& table) { read_limits(table, config); });
  // A larger cache of the store's pages takes nothing from callers.
  if (!document["limits"]["memory_mib"]) {
    constexpr size_t kPagesInMib = 128;
    const size_t usual = store::Options().cached_pages;
    config.server.memory_mib += (std::max(config.store.cached_pages, usual) - usual) / kPagesInMib;
  }
  bool trust_owner = true;
  top.read("trust_owner", trust_owner);
  if (!trust_owner) config.rules.owner.reset();
  read_access(top, path, config);
  config.fixed_settings = fixed_settings_of(document);
  return top.finish();
}

Result<> read_drop_in(const std::string& path, Config& config) {
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) {
    return bad_config(cat(quote(path), " is not a plain file; remove or rename it"));
  }
  PUDICA_TRY(check_not_public(path, path));
  const toml::table document = PUDICA_TRY(parse(path, config));
  Table top(document, path);
  read_access(top, path, config);
  PUDICA_TRY(top.finish());
  if (config.tls_source != path) return {};
  const policy::TlsFiles& tls = config.tls;
  for (const std::string& file : {tls.certificate, tls.key, tls.client_ca, tls.crl}) {
    if (!file.empty()) PUDICA_TRY(check_not_public(file, path));
  }
  return {};
}

}  // namespace pudica::config
