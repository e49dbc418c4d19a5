// The daemon's settings. docs/reference/settings.md describes each.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "api/connections/options.h"
#include "observe/audit_options.h"
#include "observe/config_facts.h"
#include "policy/rules.h"
#include "policy/tls_files.h"
#include "signer/backend.h"
#include "store/core/options.h"

namespace pudica::config {

// The command line.
struct Flags {
  std::string config_file;
  std::string dev_folder;
  bool check_only = false;
  std::string text_to_print;                                 // for --help and --version
  std::vector<std::pair<std::string, std::string>> options;  // for set_option
};

struct Config {
  std::string dev_folder;  // Empty unless this is a development daemon.
  api::ServerOptions server;
  Backend backend = Backend::kAuto;
  HelperOptions helper;
  Requirements required;
  uint32_t queue_ms = 5000;
  uint32_t session_key_idle_seconds = 86400;
  store::Options store;
  observe::AuditOptions audit;
  std::string metrics;
  bool allow_weak_keys = false;
  bool strict_digest_info = false;
  bool new_keys_only_sign = false;

  // A reload replaces these, and `server.listen`.
  policy::Rules rules;
  policy::TlsFiles tls;
  std::string tls_source;  // The file that has the [tls] table, if one has.
  observe::ConfigFacts facts;

  std::string fixed_settings;  // The rest of the file, as text to compare after a reload.
  std::string text_read;       // All the files so far. load() hashes it and lets it go.
};

Result<Flags> parse_flags(int argc, char** argv);

// Sets what both a flag and the file can set. The error's message is to follow the option's name.
Result<> set_option(Config& config, std::string_view name, const std::string& value);

// Whether `address` has the form HOST:PORT.
Result<> check_address(const std::string& address);

Error bad_config(std::string_view message);

}  // namespace pudica::config
