// Someone who has called, with what the rules gave them at that moment.
#pragma once

#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "policy/rules.h"
#include "shared/base/result.h"

namespace pudica::policy {

// What a connection proves.
struct Identity {
  std::vector<std::string> names;  // "uid:1000", "uri:...", "dns:..."
  int64_t not_after = std::numeric_limits<int64_t>::max();
  std::optional<Error> flaw;  // Why the names are not to be believed.
  std::string address;        // For TLS: the IP address,
  std::string serial;         // and the certificate's serial number in hex.
};

class Caller {
 public:
  struct Quota {
    std::string name;
    keys::Limits limits;
    ManagementLimits management;
  };

  Caller(Identity identity, std::shared_ptr<const Rules> rules);

  [[nodiscard]] const std::vector<std::string>& names() const { return identity_.names; }
  // The first name that has a grant. Logs, metrics and queues know the caller by it.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::string& address() const { return identity_.address; }
  [[nodiscard]] const std::string& serial() const { return identity_.serial; }

  [[nodiscard]] bool has_grant() const { return !rights_.empty(); }
  [[nodiscard]] bool is_owner() const { return is_owner_; }

  [[nodiscard]] const Rules& rules() const { return *rules_; }
  // Whether any [[approval]] rule covers the use of keys.
  [[nodiscard]] bool meets_use_rules() const { return meets_use_rules_; }

  // Ask at every call: a certificate can expire while its connection lasts.
  Result<> authenticate(int64_t now) const;

  // Each of these asks for any one of `roles`.
  [[nodiscard]] bool may(Roles roles, std::string_view key_id) const;
  Result<> require(Roles roles, std::string_view key_id) const;
  Result<> require_over_some_key(Roles roles) const;
  Result<> require_over_all_keys(Roles roles) const;

  // The keys over which the caller has the role, as ascending ranges that do not overlap.
  [[nodiscard]] std::vector<Pattern> ranges(Roles role) const;

  // One for each of the caller's names that has a quota.
  [[nodiscard]] const std::vector<Quota>& quotas() const { return quotas_; }
  // The stricter of the key's own limits and the config's.
  [[nodiscard]] keys::Limits limits_of(const keys::Key& key) const;

 private:
  struct Right {
    Pattern keys;
    Roles roles;
  };

  void add_rights(const std::string& name);
  void add_quota(const std::string& name);
  [[nodiscard]] Error denied(Roles roles, std::string_view over) const;

  Identity identity_;
  std::shared_ptr<const Rules> rules_;
  std::string name_;
  bool is_owner_ = false;
  bool meets_use_rules_ = false;
  std::vector<Right> rights_;
  std::vector<Quota> quotas_;
};

using CallerPointer = std::shared_ptr<const Caller>;

Error certificate_expired();

// The operations that may come at once, where there is a rate.
double burst_of(const keys::Limits& limits);

}  // namespace pudica::policy
