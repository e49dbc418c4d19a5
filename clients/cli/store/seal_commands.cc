// pudica init, unseal, seal, slot and store rotate: the commands of the control socket.
#include <algorithm>

#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/core/secret_source.h"
#include "cli/store/commands.h"
#include "shared/base/text.h"
#include "unseal/control_client.h"

namespace pudica::cli {
namespace {

using unseal::Argon2Cost;
using unseal::OpenHeader;

struct SealArguments {
  void add_cost_options(Command& command) {
    command.number("--argon2-memory", cost.memory_mib,
                   {Argon2Cost::kMinMemoryMib, Argon2Cost::kMaxMemoryMib},
                   "MiB that each guess at the passphrase takes");
    command.number("--argon2-passes", cost.passes, {1, Argon2Cost::kMaxPasses},
                   "Passes over that memory");
  }

  SecretSource secret;
  SecretSource new_secret;
  Argon2Cost cost;
  std::string slot;
  bool generate = false;
};

// The daemon on this host.
struct Daemon {
  static Result<Daemon> find(const Globals& globals) {
    const unseal::ControlClient control(PUDICA_TRY(local_socket(globals)) + ".control");
    return Daemon{control, PUDICA_TRY(control.describe())};
  }

  static Result<Daemon> find_initialized(const Globals& globals) {
    Daemon daemon = PUDICA_TRY(find(globals));
    if (!daemon.state.header.empty()) return daemon;
    return Error{Category::kFailedPrecondition, "NOT_INITIALIZED",
                 "the store is not initialised; run `pudica init`"};
  }

  // Only an unsealed daemon has authenticated its header.
  static Result<Daemon> find_unsealed(const Globals& globals) {
    Daemon daemon = PUDICA_TRY(find_initialized(globals));
    if (!daemon.state.sealed) return daemon;
    return Error{Category::kUnavailable, "SEALED",
                 "the daemon is sealed; run `pudica unseal` first"};
  }

  Result<OpenHeader> open(const SecretSource& source) const {
    return control.open_header(state, PUDICA_TRY(source.read_existing()).view());
  }

  unseal::ControlClient control;
  unseal::DaemonState state;
};

Result<> report(const Globals& globals, const Json& json, std::string_view sentence) {
  return globals.json ? print_json(json) : print(cat(sentence, "\n"));
}

// It is written from its locked page, between the two pieces of text.
Result<> print_secret(std::string_view before, const Secret& secret, std::string_view after) {
  PUDICA_TRY(print(before));
  PUDICA_TRY(print_bytes(secret.view()));
  return print(after);
}

Result<> print_recovery_key_json(std::string_view name, std::string_view value, const Secret& key) {
  return print_secret(cat("{\"", name, "\": \"", value, R"(", "recovery_key": ")"), key, "\"}\n");
}

Result<> init(const Globals& globals, const SealArguments& arguments) {
  const Daemon daemon = PUDICA_TRY(Daemon::find(globals));
  if (!daemon.state.header.empty()) {
    return Error{Category::kAlreadyExists, "ALREADY_INITIALIZED",
                 "the store is initialised already; run `pudica unseal`"};
  }
  const Secret passphrase = PUDICA_TRY(arguments.secret.read_new());
  const Secret recovery_key = PUDICA_TRY(unseal::new_recovery_key());
  announce("Making the master key and the import key");
  const std::array<unseal::NewSlot, 2> slots{
      {{"passphrase", passphrase.view(), arguments.cost}, {"recovery", recovery_key.view()}}};
  const OpenHeader header = PUDICA_TRY(OpenHeader::create(slots));
  PUDICA_TRY(daemon.control.unseal(daemon.state, header));

  const std::string store = to_hex(header.store_id());
  if (globals.json) return print_recovery_key_json("store_id", store, recovery_key);
  return print_secret(
      cat("Made store ", store, " and unsealed it.\n\nRecovery key: "), recovery_key,
      "\n\nIt is shown this once. Like the passphrase, it opens the store and its backups;\n"
      "without one of them the keys are lost. Keep it away from this machine.\n");
}

Result<> unseal(const Globals& globals, const SealArguments& arguments) {
  const Daemon daemon = PUDICA_TRY(Daemon::find_initialized(globals));
  // The module takes the key again, for CPUs that have lost it.
  if (!daemon.state.sealed && !daemon.state.kernel_backend) {
    return report(globals, {{"sealed", false}}, "The daemon is unsealed already.");
  }
  const OpenHeader header = PUDICA_TRY(daemon.open(arguments.secret));
  PUDICA_TRY(daemon.control.unseal(daemon.state, header));
  return report(globals, {{"sealed", false}},
                cat("Unsealed with slot ", quote(header.opened_slot()), "."));
}

Result<> seal(const Globals& globals) {
  PUDICA_TRY(PUDICA_TRY(Daemon::find(globals)).control.seal());
  return report(globals, {{"sealed", true}}, "Sealed: the master key is wiped.");
}

Result<> list_slots(const Globals& globals) {
  const Daemon daemon = PUDICA_TRY(Daemon::find_initialized(globals));
  Table table{{"NAME", "KIND", "CREATED"}};
  Json json = Json::array();
  for (const unseal::SlotInfo& slot : unseal::list_slots(daemon.state.header)) {
    const std::string kind = slot.is_passphrase ? "passphrase" : "recovery-key";
    const std::string time = format_time(slot.create_time);
    table.push_back({slot.name, kind, time});
    json.push_back({{"name", slot.name}, {"kind", kind}, {"create_time", time}});
  }
  return globals.json ? print_json(json) : print_table(table);
}

Result<> add_slot(const Globals& globals, const SealArguments& arguments) {
  if (arguments.generate && arguments.new_secret.is_given()) {
    return usage_error("--generate makes the new secret, so do not give one");
  }
  const Daemon daemon = PUDICA_TRY(Daemon::find_unsealed(globals));
  PUDICA_TRY(unseal::check_can_add(unseal::list_slots(daemon.state.header), arguments.slot));
  OpenHeader header = PUDICA_TRY(daemon.open(arguments.secret));
  const Secret secret =
      PUDICA_TRY(arguments.generate ? unseal::new_recovery_key() : arguments.new_secret.read_new());
  PUDICA_TRY(header.add_slot({arguments.slot, secret.view(),
                              arguments.generate ? std::nullopt : std::optional(arguments.cost)}));
  PUDICA_TRY(daemon.control.change_slots(header));

  if (!arguments.generate) {
    return report(globals, {{"slot", arguments.slot}},
                  cat("Added slot ", quote(arguments.slot), "."));
  }
  if (globals.json) return print_recovery_key_json("slot", arguments.slot, secret);
  return print_secret("", secret, "\n");
}

Result<> remove_slot(const Globals& globals, const SealArguments& arguments) {
  const Daemon daemon = PUDICA_TRY(Daemon::find_unsealed(globals));
  PUDICA_TRY(unseal::check_can_remove(unseal::list_slots(daemon.state.header), arguments.slot));
  OpenHeader header = PUDICA_TRY(daemon.open(arguments.secret));
  PUDICA_TRY(header.remove_slot(arguments.slot));
  // So that nobody locks themselves out by removing the one slot whose secret they know.
  if (header.opened_slot() == arguments.slot) {
    return Error{Category::kFailedPrecondition, "BAD_SLOT",
                 "that is the secret of the slot to be removed; give that of a slot that stays"};
  }
  PUDICA_TRY(daemon.control.change_slots(header));
  notice(
      "warning: the slot's secret still yields the master key from any older copy or backup of the "
      "store; only `pudica store rotate` revokes it");
  return report(globals, {{"slot", arguments.slot}},
                cat("Removed slot ", quote(arguments.slot), "."));
}

Result<> rotate(const Globals& globals, const SealArguments& arguments) {
  const Daemon daemon = PUDICA_TRY(Daemon::find_unsealed(globals));
  OpenHeader header = PUDICA_TRY(daemon.open(arguments.secret));
  announce("Making the next master key and import key");
  ProgressMeter meter("Records resealed");
  PUDICA_TRY(daemon.control.rotate(header, meter.callback()));
  meter.clear();

  return report(globals, {{"master_key_epoch", header.epoch()}},
                cat("Rotated to epoch ", header.epoch(), ". Every slot works as before.\n",
                    "The import key is new too. Make a new backup, and destroy the older ones."));
}

using Work = Result<> (*)(const Globals&, const SealArguments&);

// For a command that takes a slot's secret. Returns where its other arguments go.
SealArguments& with_secret(Command& command, Work work) {
  const auto arguments = std::make_shared<SealArguments>();
  arguments->secret.add_options(command);
  command.secret_action([=](const Globals& globals) { return work(globals, *arguments); });
  return *arguments;
}

void add_slot_commands(Command slot) {
  slot.command("list", "List the slots").action(list_slots);

  Command add = slot.command("add", "Let another passphrase or recovery key open the store");
  SealArguments& adding = with_secret(add, add_slot);
  add.option("NAME", adding.slot, "The new slot's name").required();
  add.flag("--generate", adding.generate, "Print a new recovery key for it, and nothing else");
  adding.new_secret.add_options(add, "new-passphrase");
  adding.add_cost_options(add);
  add.details("To change a passphrase, add a slot for the new one and remove the old slot.");

  Command remove = slot.command("remove", "Remove a slot, given another slot's secret");
  remove.option("NAME", with_secret(remove, remove_slot).slot, "The slot's name").required();
}

}  // namespace

void add_seal_commands(Command top) {
  Command first = top.command("init", "Make the master key of a new store, and unseal it");
  with_secret(first, init).add_cost_options(first);

  Command open = top.command("unseal", "Give the daemon its master key");
  with_secret(open, unseal);
  open.details("Without an option it asks on the terminal, or reads a line of standard input.");

  top.command("seal", "Wipe the master key, which stops all signing").action(seal);
  add_slot_commands(top.command("slot", "Manage the secrets that open the store"));

  Command next = top.command("store").command("rotate", "Reseal every key under a new master key");
  with_secret(next, rotate);
}

}  // namespace pudica::cli
