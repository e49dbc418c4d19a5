// The calling side of the control socket.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "shared/base/file.h"
#include "shared/base/progress.h"
#include "unseal/open_header.h"

namespace pudica::v1::control {
class Request;
}

namespace pudica::unseal {

// As control.proto's Setup.
struct DaemonSetup {
  std::string config_file;
  std::string dev_folder;
  std::vector<std::string> endpoints;
  std::string audit_public_key;
  uid_t uid = 0;
};

struct DaemonState {
  std::string header;  // empty until the store is initialised
  bool sealed = true;
  bool kernel_backend = false;
  bool knows_shares = false;
  DaemonSetup setup;  // Only describe_setup() and reload() ask for it.
};

// It talks only to a daemon of root, of this user or, for root, of the owner of the socket's
// folder.
class ControlClient {
 public:
  explicit ControlClient(std::string path) : path_(std::move(path)) {}

  Result<DaemonState> describe() const;
  Result<DaemonSetup> describe_setup() const;
  // Returns once the new settings are in force, or with the reason why the old ones stay.
  Result<DaemonSetup> reload() const;

  // OpenHeader::open, but a wrong secret is reported to the daemon for its audit log.
  Result<OpenHeader> open_header(const DaemonState& state, const AskSecret& ask) const;

  // Hands the master key over. If the daemon has no store yet, it makes one with this header.
  Result<> unseal(const DaemonState& state, const OpenHeader& header) const;
  Result<> seal() const;

  // Stores the header's next revision.
  Result<> change_slots(const OpenHeader& header) const;
  // Rotates `header`, and has the daemon follow.
  Result<> rotate(OpenHeader& header, const Progress& progress) const;

 private:
  Result<DaemonState> call(const v1::control::Request& request, const Fd& attached = {},
                           const Progress& progress = {}) const;

  std::string path_;
};

}  // namespace pudica::unseal
