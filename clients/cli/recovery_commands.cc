// pudica restore, pudica store reanchor: they work on the store itself, while no daemon does.
#include <fcntl.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/json.h"
#include "cli/secret_source.h"
#include "config/config.h"
#include "keys/key_row.h"
#include "shared/base/text.h"
#include "store/backup/recovery.h"
#include "unseal/open_header.h"
#include "unseal/plain_holder.h"

namespace pudica::cli {
namespace {

using unseal::OpenHeader;
using unseal::PlainHolder;

struct Arguments {
  void add_options(Command& command) {
    command
        .option("--config", daemon.config_file, "The daemon's config, which names store and anchor")
        .placeholder("FILE");
    command.option("--dev", daemon.dev_folder, "The folder of a development daemon")
        .placeholder("DIR");
    command.option("--store", store, "As for pudicad").placeholder("PLACE");
    secret.add_options(command);
  }

  // Exactly as the daemon would find it.
  Result<store::Recovery> open_store() const {
    if (daemon.config_file.empty() && daemon.dev_folder.empty() && store.empty()) {
      return usage_error("say which store, with --config, --dev or --store");
    }
    config::Flags flags = daemon;
    if (!store.empty()) flags.options.emplace_back("store", store);
    const store::Options options = PUDICA_TRY(config::load(flags)).store;
    if (options.path.has_parent_path()) PUDICA_TRY(make_folder(options.path.parent_path()));
    return store::Recovery::open(options);
  }

  config::Flags daemon;
  std::string store;
  SecretSource secret;
  std::string path;
  bool check = false;
  bool force = false;
};

// A backup with the keys that open it.
class OpenBackup {
 public:
  static Result<OpenBackup> open(store::BackupReader reader, const SecretSource& secret) {
    OpenHeader header = PUDICA_TRY(
        OpenHeader::open(reader.facts().header.bytes, PUDICA_TRY(secret.read_existing()).view()));
    PlainHolder holder = PUDICA_TRY(PlainHolder::of(header.master_key()));
    return OpenBackup(std::move(reader), PUDICA_TRY(header.backup_key()), std::move(holder));
  }

  [[nodiscard]] const store::BackupFacts& facts() const { return reader_.facts(); }
  store::Authenticator authenticator() { return {holder_, facts().header.store_id}; }

  Result<> read(const store::Reader::OnRows& on_rows) {
    ProgressMeter meter("Records read");
    uint64_t done = 0;
    PUDICA_TRY(reader_.read(key_.view(), authenticator(), [&](std::span<store::CheckedRow> rows) {
      for (const store::CheckedRow& row : rows)
        keys_read_ += row.binding.kind == store::Kind::kKey ? 1 : 0;
      meter.show(done += rows.size(), facts().row_count);
      return on_rows(rows);
    }));
    meter.clear();
    if (done < facts().row_count) {
      notice(cat("warning: ", facts().row_count - done, " records were damaged when this backup ",
                 "was made, and are not in it"));
    }
    return {};
  }

  [[nodiscard]] std::string describe() const {
    return cat(keys_read_, keys_read_ == 1 ? " key" : " keys", " of store ",
               to_hex(facts().header.store_id), " as of ", format_time(facts().create_time));
  }

  [[nodiscard]] Json to_json() const {
    Json slots = Json::array();
    for (const unseal::SlotInfo& slot : unseal::list_slots(facts().header.bytes))
      slots.push_back(slot.name);
    return {{"store_id", to_hex(facts().header.store_id)},
            {"create_time", format_time(facts().create_time)},
            {"generation", facts().generation},
            {"master_key_epoch", facts().header.master.epoch},
            {"slots", slots},
            {"key_count", keys_read_}};
  }

 private:
  OpenBackup(store::BackupReader reader, Secret key, PlainHolder holder)
      : reader_(std::move(reader)), key_(std::move(key)), holder_(std::move(holder)) {}

  store::BackupReader reader_;
  Secret key_;
  PlainHolder holder_;
  uint64_t keys_read_ = 0;
};

Result<> check(const Globals& globals, OpenBackup backup) {
  static constexpr std::array kStates{"unknown", "enabled", "disabled", "deleted"};
  Table table{{"ID", "TYPE", "STATE", "LABEL"}};
  PUDICA_TRY(backup.read([&](std::span<store::CheckedRow> rows) -> Result<> {
    for (const store::CheckedRow& row : rows) {
      if (row.binding.kind != store::Kind::kKey) continue;
      const keys::Key key =
          PUDICA_TRY(keys::key_of_row({row.binding.name, row.binding.version, *row.contents}));
      table.push_back(
          {key.id, key.public_key.type(), kStates.at(static_cast<size_t>(key.state)), key.label});
    }
    return {};
  }));

  Json json = backup.to_json();
  if (!globals.json) {
    PUDICA_TRY(print_table(table));
    return print(cat("\nThe backup is sound. It would bring back ", backup.describe(),
                     ",\nwith these slots: ", join(json["slots"], ", "), ".\n"));
  }
  Json& listed = json["keys"] = Json::array();
  for (const auto& row : std::span(table).subspan(1)) {
    listed.push_back({{"id", row[0]}, {"type", row[1]}, {"state", row[2]}, {"label", row[3]}});
  }
  return print_json(json);
}

Result<> restore(const Globals& globals, const Arguments& arguments) {
  const bool is_piped = arguments.path == "-";
  if (is_piped && !arguments.secret.is_given()) {
    return usage_error("with the backup on standard input, give --passphrase-file");
  }
  Fd file = is_piped ? Fd(dup(STDIN_FILENO)) : PUDICA_TRY(open_file(arguments.path, O_RDONLY));
  store::BackupReader reader =
      PUDICA_TRY(store::BackupReader::open(std::move(file), quote(arguments.path)));
  if (arguments.check) {
    return check(globals, PUDICA_TRY(OpenBackup::open(std::move(reader), arguments.secret)));
  }

  store::Recovery recovery = PUDICA_TRY(arguments.open_store());
  PUDICA_TRY(recovery.check_can_restore(reader.facts(), arguments.force));
  OpenBackup backup = PUDICA_TRY(OpenBackup::open(std::move(reader), arguments.secret));
  PUDICA_TRY(
      recovery.restore(backup.facts(), backup.authenticator(),
                       [&](const store::Reader::OnRows& on_rows) { return backup.read(on_rows); }));
  const std::string root = recovery.root();
  Json json = backup.to_json();
  if (!root.empty()) json["root"] = root;
  if (globals.json) return print_json(json);
  const std::string advice =
      cat("Put this in the [store] table of every node:\n  root = \"", root, "\"\n");
  return print(cat("Restored ", backup.describe(), ".\n", root.empty() ? "" : advice,
                   "Start pudicad, and unseal it with a secret of that time.\n"));
}

Result<> reanchor(const Globals& globals, const Arguments& arguments) {
  store::Recovery recovery = PUDICA_TRY(arguments.open_store());
  PUDICA_TRY(recovery.check_can_reanchor());
  const OpenHeader header = PUDICA_TRY(OpenHeader::open(
      recovery.header().bytes, PUDICA_TRY(arguments.secret.read_existing()).view()));
  PlainHolder holder = PUDICA_TRY(PlainHolder::of(header.master_key()));
  PUDICA_TRY(recovery.reanchor({holder, header.store_id()}));
  if (globals.json) return print_json({{"store_id", to_hex(header.store_id())}});
  return print("Anchored the store as it is now. Start pudicad: its audit log will record this.\n");
}

void add_restore(Command command) {
  const auto arguments = std::make_shared<Arguments>();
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
  const auto arguments = std::make_shared<Arguments>();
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
