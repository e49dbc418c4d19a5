// pudica slot list, add, reshare and remove
#include <algorithm>

#include "cli/core/output.h"
#include "cli/store/commands.h"
#include "cli/store/control.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

using unseal::OpenHeader;
using unseal::SlotInfo;

struct SlotArguments {
  std::string name;
  SecretSource secret;
  NewSlotOptions fresh;
  bool generate = false;
  PassphraseSource kept;
};

Result<> list_slots(const Globals& globals) {
  const ControlledDaemon daemon = PUDICA_TRY(ControlledDaemon::find_initialized(globals));
  Table table{{"NAME", "KIND", "CREATED"}};
  Json json = Json::array();
  for (const SlotInfo& slot : daemon.slots()) {
    const std::string plain = slot.is_passphrase ? "passphrase" : "recovery-key";
    const std::string time = format_time(slot.create_time);
    table.push_back({slot.name,
                     slot.split ? cat("split, ", unseal::describe_split(*slot.split)) : plain,
                     time});
    json.push_back(
        {{"name", slot.name}, {"kind", slot.split ? "split" : plain}, {"create_time", time}});
    if (!slot.split) continue;
    json.back()["threshold"] = slot.split->threshold;
    json.back()["shares"] = slot.split->share_checks.size();
  }
  return globals.json ? print_json(json) : print_table(table);
}

Result<> store_split_slot(const Globals& globals, const ControlledDaemon& daemon,
                          const OpenHeader& header, std::span<const unseal::Share> shares,
                          const SlotArguments& arguments) {
  const NewShares& files = arguments.fresh.shares;
  PUDICA_TRY(files.write_then(shares, [&] { return daemon.control.change_slots(header); }));
  return report(globals, files.to_json(arguments.name),
                cat("Slot ", quote(arguments.name), " is split.\n", files.advice()));
}

Result<> add_slot(const Globals& globals, const SlotArguments& arguments) {
  const NewSlotOptions& fresh = arguments.fresh;
  if (arguments.generate && (fresh.passphrase.is_given() || fresh.shares.is_given())) {
    return usage_error("--generate makes the new secret, so do not give one");
  }
  const ControlledDaemon daemon = PUDICA_TRY(ControlledDaemon::find_unsealed(globals));
  PUDICA_TRY(unseal::check_can_add(daemon.slots(), arguments.name));
  const std::optional<unseal::NewSplitSlot> split = PUDICA_TRY(fresh.split(arguments.name));
  OpenHeader header = PUDICA_TRY(daemon.open_to_change(arguments.secret));
  if (split) {
    if (!unseal::has_split_slot(daemon.slots())) daemon.warn_unless_it_knows_shares();
    const std::vector<unseal::Share> shares = PUDICA_TRY(header.add_split_slot(*split));
    return store_split_slot(globals, daemon, header, shares, arguments);
  }

  const Secret secret =
      PUDICA_TRY(arguments.generate ? unseal::new_recovery_key() : fresh.passphrase.read_new());
  if (unseal::has_split_slot(daemon.slots()) && unseal::looks_like_share(secret.view())) {
    return usage_error("the new passphrase is a share; give no more shares than the slot needs");
  }
  PUDICA_TRY(header.add_slot({arguments.name, secret.view(),
                              arguments.generate ? std::nullopt : std::optional(fresh.cost)}));
  PUDICA_TRY(daemon.control.change_slots(header));
  if (unseal::has_split_slot(daemon.slots())) {
    notice("warning: one person can now open this store, without shares");
  }
  if (!arguments.generate) {
    return report(globals, {{"slot", arguments.name}},
                  cat("Added slot ", quote(arguments.name), "."));
  }
  if (globals.json) return print_recovery_key_json("slot", arguments.name, secret);
  return print_secret("", secret, "\n");
}

void warn_that_only_rotation_revokes(std::string_view what) {
  notice(cat("warning: ", what, " the master key from any older copy or backup of the store; only ",
             "`pudica store rotate` revokes it"));
}

Result<> reshare_slot(const Globals& globals, const SlotArguments& arguments) {
  const ControlledDaemon daemon = PUDICA_TRY(ControlledDaemon::find_unsealed(globals));
  PUDICA_TRY(unseal::check_can_reshare(daemon.slots(), arguments.name));
  const unseal::NewSplitSlot split = PUDICA_TRY(arguments.fresh.shares.prepare(arguments.name));
  OpenHeader header = PUDICA_TRY(daemon.open_to_change(arguments.secret));
  const std::vector<unseal::Share> shares = PUDICA_TRY(header.reshare(split));
  PUDICA_TRY(store_split_slot(globals, daemon, header, shares, arguments));
  warn_that_only_rotation_revokes("the old set of shares still yields");
  return {};
}

// So that nobody locks themselves out by removing the one slot whose secret they know. `header`
// is without that slot.
Result<> check_a_secret_stays(const OpenHeader& header, const SlotArguments& arguments) {
  if (header.opening().slot != arguments.name) return {};
  const bool was_last_split = !header.opening().shares.empty() &&
                              !unseal::has_split_slot(unseal::list_slots(header.encode()));
  if (!was_last_split) {
    return Error{Category::kFailedPrecondition, "BAD_SLOT",
                 "that is the secret of the slot to be removed; give that of a slot that stays"};
  }
  // Nothing but its own shares may remove the last split slot.
  const Secret kept =
      PUDICA_TRY(arguments.kept.read("Passphrase or recovery key of a slot that stays: "));
  PUDICA_TRY(OpenHeader::open(header.encode(), kept.view()));
  return {};
}

Result<> remove_slot(const Globals& globals, const SlotArguments& arguments) {
  const ControlledDaemon daemon = PUDICA_TRY(ControlledDaemon::find_unsealed(globals));
  PUDICA_TRY(unseal::check_can_remove(daemon.slots(), arguments.name));
  OpenHeader header = PUDICA_TRY(daemon.open_to_change(arguments.secret));
  PUDICA_TRY(header.remove_slot(arguments.name));
  PUDICA_TRY(check_a_secret_stays(header, arguments));
  PUDICA_TRY(daemon.control.change_slots(header));
  warn_that_only_rotation_revokes("the slot's secret still yields");
  return report(globals, {{"slot", arguments.name}},
                cat("Removed slot ", quote(arguments.name), "."));
}

// Returns where the command's other arguments go.
SlotArguments& with_slot(Command& command, Result<> (*work)(const Globals&, const SlotArguments&)) {
  const auto arguments = std::make_shared<SlotArguments>();
  command.option("NAME", arguments->name, "The slot's name").required();
  arguments->secret.add_options(command);
  command.secret_action([=](const Globals& globals) { return work(globals, *arguments); });
  return *arguments;
}

}  // namespace

void add_slot_commands(Command top) {
  Command slot = top.command("slot", "Manage the secrets that open the store");
  slot.command("list", "List the slots").action(list_slots);

  Command add =
      slot.command("add", "Let another passphrase, recovery key or set of shares open it");
  SlotArguments& adding = with_slot(add, add_slot);
  add.flag("--generate", adding.generate, "Print a new recovery key for it, and nothing else");
  adding.fresh.add_options(add, "new-passphrase");
  add.details(
      "To change a passphrase, add a slot for the new one and remove the old slot.\n"
      "Once there is a split slot, every change of slots takes shares.");

  Command reshare = slot.command("reshare", "Give a split slot new shares, for other holders");
  with_slot(reshare, reshare_slot).fresh.shares.add_options(reshare);

  Command remove = slot.command("remove", "Remove a slot, given another slot's secret");
  with_slot(remove, remove_slot)
      .kept.add_options(remove, "kept-passphrase", "secret of a slot that stays");
  remove.details("The last split slot takes its own shares, and then --kept-passphrase-file.");
}

}  // namespace pudica::cli
