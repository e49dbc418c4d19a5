// Where every command gets a slot's secret: a passphrase, a recovery key or shares.
#pragma once

#include <string>
#include <vector>

#include "cli/store/passphrase_source.h"
#include "unseal/quorum.h"

namespace pudica::cli {

class SecretSource {
 public:
  // Adds --passphrase-file, --passphrase-fd, --share-file, --collect and --share-timeout.
  void add_options(Command& command);

  // For a command that runs as a secret_action. This source must outlast the result.
  [[nodiscard]] unseal::AskSecret ask() const;

  // Whether an option says where the secret comes from.
  [[nodiscard]] bool is_given() const { return lines_.is_given() || names_shares(); }

 private:
  [[nodiscard]] bool names_shares() const { return !share_files_.empty() || !socket_.empty(); }
  [[nodiscard]] Clock::time_point deadline() const;

  Result<unseal::SlotSecret> read(std::string_view header) const;
  Result<> take_named_shares(unseal::Quorum& quorum) const;
  Result<> take_typed_shares(unseal::Quorum& quorum, Secret line) const;
  Result<> take_piped_shares(unseal::Quorum& quorum, Secret line) const;

  PassphraseSource lines_;
  std::vector<std::string> share_files_;
  std::string socket_;
  uint32_t timeout_seconds_ = 600;
};

}  // namespace pudica::cli
