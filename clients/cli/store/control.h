// What the commands of the control socket have in common.
#pragma once

#include <string>
#include <vector>

#include "cli/core/json.h"
#include "cli/store/secret_source.h"
#include "cli/store/share_files.h"
#include "unseal/control_client.h"

namespace pudica::cli {

// The daemon on this host.
struct ControlledDaemon {
  static Result<ControlledDaemon> find(const Globals& globals);
  static Result<ControlledDaemon> find_initialized(const Globals& globals);
  // Only an unsealed daemon has authenticated its header.
  static Result<ControlledDaemon> find_unsealed(const Globals& globals);

  [[nodiscard]] std::vector<unseal::SlotInfo> slots() const;
  Result<unseal::OpenHeader> open(const SecretSource& source) const;
  // Also refuses a secret with which the header may not be changed.
  Result<unseal::OpenHeader> open_to_change(const SecretSource& source) const;
  // For whatever makes or uses shares.
  void warn_unless_it_knows_shares() const;

  unseal::ControlClient control;
  unseal::DaemonState state;
};

// A new slot: for a passphrase, unless shares are asked for.
struct NewSlotOptions {
  // The passphrase comes from --<name>-file or --<name>-fd.
  void add_options(Command& command, const std::string& name);
  // nullopt for a passphrase.
  [[nodiscard]] Result<std::optional<unseal::NewSplitSlot>> split(const std::string& slot) const;

  PassphraseSource passphrase;
  unseal::Argon2Cost cost;
  NewShares shares;
};

Result<> report(const Globals& globals, const Json& json, std::string_view sentence);

// It is written from its locked page, between the two pieces of text.
Result<> print_secret(std::string_view before, const Secret& secret, std::string_view after);
Result<> print_recovery_key_json(std::string_view name, std::string_view value, const Secret& key);

}  // namespace pudica::cli
