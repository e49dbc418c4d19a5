// The caller's keys at the daemon, and their certificates on disk, as they are at each listing.
#pragma once

#include <map>
#include <mutex>
#include <set>

#include "cli/agent/daemon_link.h"
#include "cli/agent/protocol.h"
#include "pudica/v1/keys.pb.h"

namespace pudica::cli::agent {

class DaemonKeyring : public Keyring {
 public:
  // Without `chosen`, it has every key that the caller may list. `certificates` are files or
  // folders; `usual_folder` is one more, which need not exist.
  DaemonKeyring(const Globals& globals, std::vector<v1::KeyRef> chosen,
                std::vector<std::string> certificates, std::string usual_folder);

  // Fails for a wrong setting or choice. A daemon that is not up yet is only logged.
  Result<> check();

  Result<std::vector<Identity>> identities() override;
  Result<std::string> sign(const std::string& key, Hash hash, std::string_view data) override;

 private:
  struct Listing;

  Result<> find_chosen_keys(Listing& listing);
  Result<> find_all_keys(Listing& listing);
  void find_certificates(Listing& listing) const;
  std::optional<v1::KeyRef> listed_as(const std::string& key);

  DaemonLink daemon_;
  const std::vector<v1::KeyRef> chosen_;
  const std::vector<std::string> certificates_;
  const std::string usual_folder_;

  std::mutex mutex_;
  std::map<std::string, v1::KeyRef> listed_;  // by blob
  std::set<std::string> complaints_;          // Each is logged once for as long as it holds.
};

}  // namespace pudica::cli::agent
