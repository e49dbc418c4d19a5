#include "cli/keys/key_view.h"

#include <algorithm>
#include <tuple>

#include "cli/core/json.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

// "KEY_STATE_ENABLED" after the prefix "KEY_STATE_" is "enabled".
std::string word_for(const std::string& constant, std::string_view prefix) {
  if (constant.empty()) return "unknown";
  std::string word = constant.substr(prefix.size());
  for (char& letter : word) letter = letter == '_' ? '-' : static_cast<char>(std::tolower(letter));
  return word;
}

std::string state_of(const v1::Key& key) {
  return word_for(v1::KeyState_Name(key.state()), "KEY_STATE_");
}

std::string provenance_of(const v1::Key& key) {
  return word_for(v1::Provenance_Name(key.provenance()), "PROVENANCE_");
}

std::vector<std::string> operations_of(const v1::Key& key) {
  std::vector<std::string> words;
  for (const int operation : key.allowed_operations()) {
    words.push_back(
        word_for(v1::Operation_Name(static_cast<v1::Operation>(operation)), "OPERATION_"));
  }
  return words;
}

Json limits_as_json(const v1::Limits& limits) {
  return {{"rate", limits.rate()},
          {"burst", limits.burst()},
          {"in_flight", limits.in_flight()},
          {"daily", limits.daily()}};
}

using NamedBytes = std::vector<std::tuple<const char*, const char*, std::string>>;

// The PKCS#11 names that are not the key's label and CKA_ID: for JSON, for people, and the value.
NamedBytes other_names_of(const v1::Key& key) {
  NamedBytes names;
  const auto add = [&names](bool is_set, const char* member, const char* title, std::string text) {
    if (is_set) names.emplace_back(member, title, std::move(text));
  };
  const v1::Pkcs11Names& of_public = key.public_key_names();
  const v1::Pkcs11Names& of_leaf = key.certificate_names();
  add(key.has_pkcs11_label(), "pkcs11_label", "PKCS#11 label", printable(key.pkcs11_label()));
  add(of_public.has_label(), "public_key_label", "Public key's label",
      printable(of_public.label()));
  add(of_public.has_id(), "public_key_id", "Public key's ID", to_hex(of_public.id()));
  add(of_leaf.has_label(), "certificate_label", "Certificate's label", printable(of_leaf.label()));
  add(of_leaf.has_id(), "certificate_id", "Certificate's ID", to_hex(of_leaf.id()));
  return names;
}

Json key_as_json(const v1::Key& key) {
  Json json{{"id", key.id()}, {"type", key.type()}, {"state", state_of(key)}};
  if (key.state() == v1::KEY_STATE_DAMAGED) return json;
  json.update(Json{{"uid", key.uid()},
                   {"label", key.label()},
                   {"allow", operations_of(key)},
                   {"provenance", provenance_of(key)},
                   {"fingerprint", to_hex(sha256(key.public_key()))},
                   {"pkcs11_id", to_hex(key.pkcs11_id())},
                   {"certificates", key.certificate_chain_size()},
                   {"limits", limits_as_json(key.limits())},
                   {"create_time", format_time(key.create_time())},
                   {"destroy_time", nullptr}});
  if (key.destroy_time() != 0) json["destroy_time"] = format_time(key.destroy_time());
  if (key.session()) json["session"] = true;
  for (const auto& [member, title, text] : other_names_of(key)) json[member] = text;
  if (const v1::QuotaUse& use = key.quota_use(); key.has_quota_use()) {
    json["quota_use"] = {{"limits", limits_as_json(use.limits())},
                         {"used_today", use.used_today()},
                         {"day_end_time", format_time(use.day_end_time())},
                         {"burst_left", use.burst_left()},
                         {"in_flight", use.in_flight()}};
  }
  return json;
}

std::string describe(const v1::Limits& limits) {
  std::vector<std::string> parts;
  if (limits.rate() != 0) parts.push_back(cat(Json(limits.rate()).dump(), " a second"));
  if (limits.burst() != 0) parts.push_back(cat("bursts of ", limits.burst()));
  if (limits.in_flight() != 0) parts.push_back(cat(limits.in_flight(), " in flight"));
  if (limits.daily() != 0) parts.push_back(cat(limits.daily(), " a day"));
  return parts.empty() ? "none of its own" : join(parts, ", ");
}

// A row for each quota that is in force, be it the key's own or the config's.
void add_quota_rows(const v1::Key& key, Table& table) {
  const v1::QuotaUse& use = key.quota_use();
  const v1::Limits& limits = use.limits();
  if (!key.has_quota_use() && key.limits().ByteSizeLong() != 0) {
    table.push_back({"Quota use", "a newer daemon would tell"});
  }
  if (limits.daily() != 0) {
    table.push_back({"Used today", cat(use.used_today(), " of ", limits.daily(), ", until ",
                                       format_time(use.day_end_time()))});
  }
  if (limits.rate() != 0) {
    table.push_back({"Burst left", cat(use.burst_left(), ", refilled at ",
                                       Json(limits.rate()).dump(), " a second")});
  }
  if (limits.in_flight() != 0) {
    table.push_back({"In flight", cat(use.in_flight(), " of ", limits.in_flight())});
  }
}

Result<> parse_operations(const std::string& list,
                          google::protobuf::RepeatedField<int>& operations) {
  for (std::string word : split(list, ',')) {
    std::erase(word, ' ');
    if (word == "sign") {
      operations.Add(v1::OPERATION_SIGN);
    } else if (word == "decrypt") {
      operations.Add(v1::OPERATION_DECRYPT);
    } else if (word == "raw") {
      operations.Add(v1::OPERATION_RAW);
    } else {
      return usage_error(cat("--allow: ", quote(word), " is not one of sign, decrypt, raw"));
    }
  }
  if (operations.empty()) return usage_error("--allow needs at least one of sign, decrypt, raw");
  return {};
}

Result<std::string> parse_pkcs11_id(std::string hex) {
  std::erase(hex, ':');
  std::optional<std::string> bytes = from_hex(hex);
  if (!bytes) return usage_error("--pkcs11-id takes pairs of hex digits");
  return *std::move(bytes);
}

}  // namespace

Result<> print_key(const Globals& globals, const v1::Key& key) {
  if (globals.json) {
    Json json = key_as_json(key);
    json["public_key"] = to_pem("PUBLIC KEY", key.public_key());
    return print_json(json);
  }
  Table table{{"ID", key.id()},
              {"Type", key.type()},
              {"State", state_of(key)},
              {"Label", key.label()},
              {"Uid", key.uid()},
              {"Allows", join(operations_of(key), ", ")},
              {"Limits", describe(key.limits())},
              {"Provenance", provenance_of(key)},
              {"Fingerprint", to_hex(sha256(key.public_key()))},
              {"PKCS#11 ID", to_hex(key.pkcs11_id())},
              {"Certificates", cat(key.certificate_chain_size())},
              {"Created", format_time(key.create_time())}};
  if (key.destroy_time() != 0) table.push_back({"Destroyed at", format_time(key.destroy_time())});
  if (key.session()) table.push_back({"Session key", "it goes with the program that made it"});
  for (const auto& [member, title, text] : other_names_of(key)) table.push_back({title, text});
  add_quota_rows(key, table);
  return print_table(table);
}

Result<> print_change(const Globals& globals, std::string_view verb, const v1::Key& key) {
  if (globals.json) return print_key(globals, key);
  std::string line = cat(verb, " key ", quote(key.id()));
  if (key.state() == v1::KEY_STATE_DELETED) {
    line +=
        cat("; until ", format_time(key.destroy_time()), " `pudica key restore` brings it back");
  } else if (key.state() != v1::KEY_STATE_DESTROYED) {
    line += cat(" (", key.type(), ", ", state_of(key), ")");
  }
  return print(printable(line) + "\n");
}

Result<> KeyListPrinter::add(const v1::ListKeysResponse& page) {
  std::string text;
  for (const v1::Key& key : page.keys()) {
    if (json_) {
      text += cat(count_++ == 0 ? "[\n" : ",\n", json_text(key_as_json(key)));
    } else if (key.state() == v1::KEY_STATE_DAMAGED) {
      table_.push_back({key.id(), "?", state_of(key)});
    } else {
      table_.push_back({key.id(), key.type(), state_of(key), format_time(key.create_time()),
                        key.label(), join(operations_of(key), ",")});
    }
  }
  return print(text);
}

Result<> KeyListPrinter::finish() {
  if (json_) return print(count_ == 0 ? "[]\n" : "\n]\n");
  return print_table(table_);
}

void KeySettingsArguments::add_options(Command& command) {
  command.option("--label", label, "A unique name that can move to another key");
  add_usage_options(command);
  command.option("--pkcs11-id", pkcs11_id, "The key's CKA_ID").placeholder("HEX");
}

void KeySettingsArguments::add_usage_options(Command& command) {
  command.option("--allow", allow, "What the key may do, out of sign,decrypt,raw")
      .placeholder("LIST");
  command.number("--rate", rate, {0, 1e9}, "Operations a second; 0 for no limit");
  command.number("--burst", burst, {0, 1e9}, "Operations at once after a pause");
  command.number("--in-flight", in_flight, {0, 1e9},
                 "Operations queued or running; 0 for no limit");
  command.number("--daily", daily, {0, 1e15}, "Operations in a UTC day; 0 for no limit");
}

Result<> KeySettingsArguments::fill(v1::KeySettings& settings) const {
  v1::UpdateKeyRequest given;
  PUDICA_TRY(fill(given));
  settings.set_label(given.label());
  settings.set_pkcs11_id(given.pkcs11_id());
  *settings.mutable_allowed_operations() = given.allowed_operations().operations();
  if (rate || burst || in_flight || daily) {
    v1::Limits& limits = *settings.mutable_limits();
    limits.set_rate(given.rate());
    limits.set_burst(given.burst());
    limits.set_in_flight(given.in_flight());
    limits.set_daily(given.daily());
  }
  return {};
}

Result<> KeySettingsArguments::fill(v1::UpdateKeyRequest& request) const {
  if (label) request.set_label(*label);
  if (pkcs11_id) request.set_pkcs11_id(PUDICA_TRY(parse_pkcs11_id(*pkcs11_id)));
  if (allow) {
    PUDICA_TRY(
        parse_operations(*allow, *request.mutable_allowed_operations()->mutable_operations()));
  }
  if (rate) request.set_rate(*rate);
  if (burst) request.set_burst(*burst);
  if (in_flight) request.set_in_flight(*in_flight);
  if (daily) request.set_daily(*daily);
  return {};
}

}  // namespace pudica::cli
