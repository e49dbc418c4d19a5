#include "cli/tls/client_grant.h"

#include <algorithm>
#include <map>

#include "config/access.h"
#include "shared/base/text.h"

namespace pudica::cli::tls {
namespace {

std::vector<std::string> items_in(const std::vector<std::string>& lists) {
  if (lists.empty()) return {};
  std::vector<std::string> items = split(join(lists, ","), ',');
  for (std::string& item : items) {
    item.erase(item.find_last_not_of(' ') + 1).erase(0, item.find_first_not_of(' '));
  }
  return items;
}

std::string as_written(const policy::Pattern& pattern) {
  return cat(pattern.stem, pattern.open ? "*" : "");
}

bool applies_to(const policy::Grant& grant, const std::string& identity) {
  return std::ranges::any_of(grant.identities,
                             [&](const policy::Pattern& each) { return each.matches(identity); });
}

}  // namespace

Result<ClientGrant> ClientGrant::parse(std::string identity,
                                       const std::vector<std::string>& key_lists,
                                       const std::vector<std::string>& role_lists) {
  ClientGrant grant{std::move(identity), items_in(key_lists), items_in(role_lists)};
  if (grant.keys.empty() != grant.roles.empty()) {
    return usage_error("--keys and --roles go together");
  }
  for (const std::string& key : grant.keys) {
    const Result<policy::Pattern> pattern = config::parse_key_pattern(key);
    if (!pattern.ok()) return usage_error("--keys " + pattern.error().message);
  }
  if (const Result<policy::Roles> known = config::parse_roles(grant.roles); !known.ok()) {
    return usage_error("--roles " + known.error().message);
  }
  return grant;
}

bool ClientGrant::allows_use_of(const std::string& key_id) const {
  const auto covers_it = [&](const std::string& key) {
    return config::parse_key_pattern(key)->matches(key_id);
  };
  return (*config::parse_roles(roles) & policy::kUse) != 0 && std::ranges::any_of(keys, covers_it);
}

std::string ClientGrant::text() const {
  return cat("[[grant]]\n", setting("identities", std::vector{identity}), setting("keys", keys),
             setting("roles", roles));
}

bool ClientGrant::is_what_stands_in(const std::string& path, const LocalDaemon& daemon) const {
  using Rights = std::map<std::pair<std::string, std::string>, policy::Roles>;  // by caller and key
  Rights asked;
  for (const std::string& key : keys) asked[{identity, key}] = *config::parse_roles(roles);
  Rights found;
  for (const auto& [file, grant] : daemon.grants) {
    if (file != path || !applies_to(grant, identity)) continue;
    for (const policy::Pattern& caller : grant.identities) {
      for (const policy::Pattern& key : grant.keys) {
        found[{as_written(caller), as_written(key)}] |= grant.roles;
      }
    }
  }
  return found == asked;
}

std::vector<std::string> ClientGrant::files_besides(const std::string& path,
                                                    const LocalDaemon& daemon) const {
  std::vector<std::string> files;
  for (const auto& [file, grant] : daemon.grants) {
    if (file == path || !applies_to(grant, identity)) continue;
    if (files.empty() || files.back() != file) files.push_back(file);
  }
  return files;
}

}  // namespace pudica::cli::tls
