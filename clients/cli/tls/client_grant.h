// A client's grant, in a drop-in file of its own.
#pragma once

#include <string>
#include <vector>

#include "cli/tls/local_daemon.h"

namespace pudica::cli::tls {

struct ClientGrant {
  // From --keys and --roles, which may both be absent.
  static Result<ClientGrant> parse(std::string identity, const std::vector<std::string>& key_lists,
                                   const std::vector<std::string>& role_lists);

  [[nodiscard]] bool is_given() const { return !keys.empty(); }
  [[nodiscard]] bool allows_use_of(const std::string& key_id) const;
  [[nodiscard]] std::string text() const;

  // Whether what the file at `path` grants the client is just this, however it is written.
  [[nodiscard]] bool is_what_stands_in(const std::string& path, const LocalDaemon& daemon) const;
  // The other files with a grant that matches the client.
  [[nodiscard]] std::vector<std::string> files_besides(const std::string& path,
                                                       const LocalDaemon& daemon) const;

  std::string identity;
  std::vector<std::string> keys;
  std::vector<std::string> roles;
};

}  // namespace pudica::cli::tls
