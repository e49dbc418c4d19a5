// pudica init, unseal, seal and store rotate: the master key's life.
#include <array>

#include "cli/core/output.h"
#include "cli/store/commands.h"
#include "cli/store/control.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

using unseal::OpenHeader;

constexpr std::string_view kMakingKeys = "Making the master key and the import key";

Result<> init_with_passphrase(const Globals& globals, const ControlledDaemon& daemon,
                              const NewSlotOptions& options) {
  const Secret passphrase = PUDICA_TRY(options.passphrase.read_new());
  const Secret recovery_key = PUDICA_TRY(unseal::new_recovery_key());
  announce(kMakingKeys);
  const std::array<unseal::NewSlot, 2> slots{
      {{"passphrase", passphrase.view(), options.cost}, {"recovery", recovery_key.view()}}};
  const OpenHeader header = PUDICA_TRY(OpenHeader::create(slots));
  PUDICA_TRY(daemon.control.unseal(daemon.state, header));

  const std::string store = to_hex(header.store_id());
  if (globals.json) return print_recovery_key_json("store_id", store, recovery_key);
  return print_secret(
      cat("Made store ", store, " and unsealed it.\n\nRecovery key: "), recovery_key,
      "\n\nIt is shown this once. Like the passphrase, it opens the store and its backups;\n"
      "without one of them the keys are lost. Keep it away from this machine.\n");
}

Result<> init(const Globals& globals, const NewSlotOptions& options) {
  const ControlledDaemon daemon = PUDICA_TRY(ControlledDaemon::find(globals));
  if (!daemon.state.header.empty()) {
    return Error{Category::kAlreadyExists, "ALREADY_INITIALIZED",
                 "the store is initialised already; run `pudica unseal`"};
  }
  const std::optional<unseal::NewSplitSlot> split = PUDICA_TRY(options.split("shares"));
  if (!split) return init_with_passphrase(globals, daemon, options);

  daemon.warn_unless_it_knows_shares();
  announce(kMakingKeys);
  OpenHeader header = PUDICA_TRY(OpenHeader::create({}));
  const std::vector<unseal::Share> shares = PUDICA_TRY(header.add_split_slot(*split));
  PUDICA_TRY(options.shares.write_then(
      shares, [&] { return daemon.control.unseal(daemon.state, header); }));

  const std::string store = to_hex(header.store_id());
  Json json = options.shares.to_json(split->name);
  json["store_id"] = store;
  return report(
      globals, json,
      cat("Made store ", store, " and unsealed it. It has no passphrase or recovery key.\n",
          options.shares.advice()));
}

Result<> unseal(const Globals& globals, const SecretSource& secret) {
  const ControlledDaemon daemon = PUDICA_TRY(ControlledDaemon::find_initialized(globals));
  // The module takes the key again, for CPUs that have lost it.
  if (!daemon.state.sealed && !daemon.state.kernel_backend) {
    return report(globals, {{"sealed", false}}, "The daemon is unsealed already.");
  }
  const OpenHeader header = PUDICA_TRY(daemon.open(secret));
  PUDICA_TRY(daemon.control.unseal(daemon.state, header));
  return report(globals, {{"sealed", false}},
                cat("Unsealed with ", unseal::describe_opening(header.opening()), "."));
}

Result<> seal(const Globals& globals) {
  PUDICA_TRY(PUDICA_TRY(ControlledDaemon::find(globals)).control.seal());
  return report(globals, {{"sealed", true}}, "Sealed: the master key is wiped.");
}

Result<> rotate(const Globals& globals, const SecretSource& secret) {
  const ControlledDaemon daemon = PUDICA_TRY(ControlledDaemon::find_unsealed(globals));
  OpenHeader header = PUDICA_TRY(daemon.open_to_change(secret));
  announce("Making the next master key and import key");
  ProgressMeter meter("Records resealed");
  PUDICA_TRY(daemon.control.rotate(header, meter.callback()));
  meter.clear();

  return report(globals, {{"master_key_epoch", header.epoch()}},
                cat("Rotated to epoch ", header.epoch(), ". Every slot works as before.\n",
                    "The import key is new too. Make a new backup, and destroy the older ones."));
}

void with_secret(Command command, Result<> (*work)(const Globals&, const SecretSource&)) {
  const auto secret = std::make_shared<SecretSource>();
  secret->add_options(command);
  command.secret_action([=](const Globals& globals) { return work(globals, *secret); });
}

}  // namespace

void add_seal_commands(Command top) {
  Command first = top.command("init", "Make the master key of a new store, and unseal it");
  const auto options = std::make_shared<NewSlotOptions>();
  options->add_options(first, "passphrase");
  first.details("With --shares, the store has no secret that one person holds.");
  first.secret_action([=](const Globals& globals) { return init(globals, *options); });

  Command open = top.command("unseal", "Give the daemon its master key");
  with_secret(open, unseal);
  open.details("Without an option it asks on the terminal, or reads lines of standard input.");

  top.command("seal", "Wipe the master key, which stops all signing").action(seal);
  add_slot_commands(top);
  add_share_commands(top);
  with_secret(top.command("store").command("rotate", "Reseal every key under a new master key"),
              rotate);
}

}  // namespace pudica::cli
