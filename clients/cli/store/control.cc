#include "cli/store/control.h"

#include "cli/core/client.h"
#include "cli/core/output.h"
#include "shared/base/text.h"
#include "unseal/consent.h"

namespace pudica::cli {

Result<ControlledDaemon> ControlledDaemon::find(const Globals& globals) {
  const unseal::ControlClient control(PUDICA_TRY(local_socket(globals)) + ".control");
  return ControlledDaemon{control, PUDICA_TRY(control.describe())};
}

Result<ControlledDaemon> ControlledDaemon::find_initialized(const Globals& globals) {
  ControlledDaemon daemon = PUDICA_TRY(find(globals));
  if (!daemon.state.header.empty()) return daemon;
  return Error{Category::kFailedPrecondition, "NOT_INITIALIZED",
               "the store is not initialised; run `pudica init`"};
}

Result<ControlledDaemon> ControlledDaemon::find_unsealed(const Globals& globals) {
  ControlledDaemon daemon = PUDICA_TRY(find_initialized(globals));
  if (!daemon.state.sealed) return daemon;
  return Error{Category::kUnavailable, "SEALED", "the daemon is sealed; run `pudica unseal` first"};
}

std::vector<unseal::SlotInfo> ControlledDaemon::slots() const {
  return unseal::list_slots(state.header);
}

Result<unseal::OpenHeader> ControlledDaemon::open(const SecretSource& source) const {
  if (unseal::has_split_slot(slots())) warn_unless_it_knows_shares();
  return control.open_header(state, source.ask());
}

Result<unseal::OpenHeader> ControlledDaemon::open_to_change(const SecretSource& source) const {
  unseal::OpenHeader header = PUDICA_TRY(open(source));
  if (unseal::has_split_slot(slots()) && header.opening().shares.empty()) {
    return unseal::shares_needed();
  }
  return header;
}

void ControlledDaemon::warn_unless_it_knows_shares() const {
  if (state.knows_shares) return;
  notice(
      "warning: this pudicad is older than split slots: it lets any slot's holder remove them, and "
      "does not log which shares were given; upgrade and restart it");
}

void NewSlotOptions::add_options(Command& command, const std::string& name) {
  using unseal::Argon2Cost;
  passphrase.add_options(command, name, "new passphrase");
  command.number("--argon2-memory", cost.memory_mib,
                 {Argon2Cost::kMinMemoryMib, Argon2Cost::kMaxMemoryMib},
                 "MiB that each guess at the passphrase takes");
  command.number("--argon2-passes", cost.passes, {1, Argon2Cost::kMaxPasses},
                 "Passes over that memory");
  shares.add_options(command);
}

Result<std::optional<unseal::NewSplitSlot>> NewSlotOptions::split(const std::string& slot) const {
  if (!shares.is_given()) return std::nullopt;
  if (passphrase.is_given()) return usage_error("a split slot has no passphrase, so give none");
  return PUDICA_TRY(shares.prepare(slot));
}

Result<> report(const Globals& globals, const Json& json, std::string_view sentence) {
  return globals.json ? print_json(json) : print(cat(sentence, "\n"));
}

Result<> print_secret(std::string_view before, const Secret& secret, std::string_view after) {
  PUDICA_TRY(print(before));
  PUDICA_TRY(print_bytes(secret.view()));
  return print(after);
}

Result<> print_recovery_key_json(std::string_view name, std::string_view value, const Secret& key) {
  return print_secret(cat("{\"", name, "\": \"", value, R"(", "recovery_key": ")"), key, "\"}\n");
}

}  // namespace pudica::cli
