// pudica restore, pudica store reanchor
#include "cli/core/json.h"
#include "cli/store/backup_file.h"
#include "cli/store/commands.h"
#include "cli/store/secret_source.h"
#include "shared/base/text.h"
#include "unseal/recovery.h"

namespace pudica::cli {
namespace {

using unseal::BackupReport;

struct RecoveryArguments {
  void add_options(Command& command) {
    command
        .option("--config", place.config_file, "The daemon's config, which names store and anchor")
        .placeholder("FILE");
    command.option("--dev", place.dev_folder, "The folder of a development daemon")
        .placeholder("DIR");
    command.option("--store", place.store, "As for pudicad").placeholder("PLACE");
    secret.add_options(command);
  }

  [[nodiscard]] Result<> require_place() const {
    if (!place.config_file.empty() || !place.dev_folder.empty() || !place.store.empty()) return {};
    return usage_error("say which store, with --config, --dev or --store");
  }

  unseal::StorePlace place;
  SecretSource secret;
  std::string path;
  bool check = false;
  bool force = false;
};

std::string describe(const BackupReport& report) {
  return cat(report.key_count, report.key_count == 1 ? " key" : " keys", " of store ",
             to_hex(report.store_id), " as of ", format_time(report.create_time));
}

Json to_json(const BackupReport& report) {
  return {{"store_id", to_hex(report.store_id)},
          {"create_time", format_time(report.create_time)},
          {"generation", report.generation},
          {"master_key_epoch", report.epoch},
          {"slots", report.slots},
          {"key_count", report.key_count}};
}

Result<> print_checked(const Globals& globals, const BackupReport& report) {
  if (globals.json) {
    Json json = to_json(report);
    Json& listed = json["keys"] = Json::array();
    for (const auto& [id, type, state, label] : report.keys) {
      listed.push_back({{"id", id}, {"type", type}, {"state", state}, {"label", label}});
    }
    return print_json(json);
  }
  Table table{{"ID", "TYPE", "STATE", "LABEL"}};
  for (const auto& [id, type, state, label] : report.keys)
    table.push_back({id, type, state, label});
  PUDICA_TRY(print_table(table));
  return print(cat("\nThe backup is sound. It would bring back ", describe(report),
                   ",\nwith these slots: ", printable(join(report.slots, ", ")), ".\n"));
}

Result<> print_restored(const Globals& globals, const BackupReport& report) {
  const std::string& root = report.root;
  Json json = to_json(report);
  if (!root.empty()) json["root"] = root;
  if (globals.json) return print_json(json);
  const std::string advice =
      cat("Put this in the [store] table of every node:\n  root = \"", root, "\"\n");
  return print(cat("Restored ", describe(report), ".\n", root.empty() ? "" : advice,
                   "Start pudicad, and unseal it with a secret of that time.\n"));
}

Result<> restore(const Globals& globals, const RecoveryArguments& arguments) {
  ProgressMeter meter("Records read");
  unseal::BackupFile file = PUDICA_TRY(open_backup_file(arguments.path, arguments.secret, meter));
  if (!arguments.check) PUDICA_TRY(arguments.require_place());
  const BackupReport report =
      PUDICA_TRY(arguments.check ? unseal::check_backup(std::move(file), arguments.secret.ask())
                                 : unseal::restore_backup(std::move(file), arguments.place,
                                                          arguments.force, arguments.secret.ask()));
  meter.clear();
  if (report.missing_records > 0) {
    notice(cat("warning: ", report.missing_records, " records were damaged when this backup ",
               "was made, and are not in it"));
  }
  return arguments.check ? print_checked(globals, report) : print_restored(globals, report);
}

Result<> reanchor(const Globals& globals, const RecoveryArguments& arguments) {
  PUDICA_TRY(arguments.require_place());
  const std::string store_id =
      PUDICA_TRY(unseal::reanchor(arguments.place, arguments.secret.ask()));
  if (globals.json) return print_json({{"store_id", to_hex(store_id)}});
  return print("Anchored the store as it is now. Start pudicad: its audit log will record this.\n");
}

void add_restore(Command command) {
  const auto arguments = std::make_shared<RecoveryArguments>();
  command.option("FILE", arguments->path, "From `pudica backup`").required();
  const Option only_check =
      command.flag("--check", arguments->check, "Only verify the backup, and list its keys");
  command.flag("--force", arguments->force, "Replace a store that exists").excludes(only_check);
  arguments->add_options(command);
  command.details(
      "Stop the daemon first. Example:\n"
      "  pudica restore keys.backup --config /etc/pudica/pudicad.toml");
  command.secret_action([=](const Globals& globals) { return restore(globals, *arguments); });
}

void add_reanchor(Command command) {
  const auto arguments = std::make_shared<RecoveryArguments>();
  arguments->add_options(command);
  command.details(
      "Stop the daemon first. Without its old anchor nothing shows that the database is the "
      "newest,\n"
      "so you vouch for that.");
  command.secret_action([=](const Globals& globals) { return reanchor(globals, *arguments); });
}

}  // namespace

void add_recovery_commands(Command top) {
  add_restore(top.command("restore", "Bring a store back from a backup"));
  add_reanchor(
      top.command("store").command("reanchor", "Anchor the store anew, as after a new TPM"));
}

}  // namespace pudica::cli
