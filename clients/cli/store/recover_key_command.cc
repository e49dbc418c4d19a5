// pudica key recover
#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/keys/envelope_file.h"
#include "cli/keys/import_key.h"
#include "cli/keys/key_view.h"
#include "cli/store/backup_file.h"
#include "cli/store/commands.h"
#include "shared/base/text.h"
#include "unseal/key_recovery.h"

namespace pudica::cli {
namespace {

using unseal::RecoveredKey;

struct RecoverKeyArguments {
  [[nodiscard]] const std::string& target_id() const { return new_id ? *new_id : id; }

  std::string id;
  std::optional<std::string> new_id;
  std::string backup;
  SecretSource secret;
  KeySettingsArguments settings;
  EnvelopeFile envelope;
};

Result<RecoveredKey> take_from_backup(const RecoverKeyArguments& arguments,
                                      const std::string& import_public_key) {
  ProgressMeter meter("Records read");
  return unseal::recover_key(
      PUDICA_TRY(open_backup_file(arguments.backup, arguments.secret, meter)),
      {arguments.id, arguments.target_id(), import_public_key, arguments.backup},
      arguments.secret.ask());
}

// The import would fail too, but only after people had come together with their secrets.
Result<> check_id_is_free(Client& client, const std::string& id) {
  v1::GetKeyRequest request;
  request.mutable_key()->set_id(id);
  const auto found = client.call<v1::KeyResponse>("GetKey", request);
  std::string advice = "if it is another key than the backup's, add --as NEW_ID";
  if (found.ok() && found->key().state() == v1::KEY_STATE_DELETED) {
    advice = cat("it is deleted, and `pudica key restore ", id, "` brings it back; ", advice);
  } else if (!found.ok() && found.error().category == Category::kDataLoss) {
    advice = cat("it is damaged, so first run `pudica key delete ", id, " --now --yes`");
  } else if (!found.ok()) {
    return {};
  }
  return Error{Category::kAlreadyExists, "KEY_EXISTS",
               cat("key ", quote(id), " exists in the store; ", advice)};
}

void tell_of_state(const RecoveredKey& recovered) {
  if (recovered.key.state == "enabled") return;
  notice(cat("the key was ", recovered.key.state, " in the backup, so it comes back disabled; ",
             "`pudica key enable ", recovered.terms.id, "` puts it to use"));
}

void tell_of_limits(const Terms& backed_up, const v1::Key& key) {
  v1::KeySettings settings;
  *settings.mutable_limits() = key.limits();
  *settings.mutable_allowed_operations() = key.allowed_operations();
  Terms now = terms_of(key.id(), settings);
  if (key.allowed_operations().empty()) now.allowed = 0;
  now.recovery = backed_up.recovery;
  if (encode_terms(now) == encode_terms(backed_up)) return;
  notice(
      cat("the key has stricter limits or fewer operations than in the backup; `pudica key show ",
          key.id(), "` lists them"));
}

Result<> recover_into_store(const Globals& globals, const RecoverKeyArguments& arguments,
                            v1::ImportKeyRequest request) {
  Client client = PUDICA_TRY(Client::connect(globals));
  if (client.store_identity().empty() && !local_socket(globals).ok()) {
    return usage_error("to recover into another host's store, pin it with store_identity");
  }
  const ImportOffer offer = PUDICA_TRY(fetch_import_offer(client));
  PUDICA_TRY(check_takes_bound_envelopes(offer));
  PUDICA_TRY(check_id_is_free(client, arguments.target_id()));
  const RecoveredKey recovered = PUDICA_TRY(take_from_backup(arguments, offer.public_key));

  request.set_id(arguments.target_id());
  request.set_envelope(recovered.envelope);
  const Result<v1::Key> key = import_envelope(client, std::move(request));
  if (!key.ok()) {
    Error error = key.error();
    if (error.reason == "LABEL_TAKEN") {
      error.message = cat(error.message.substr(0, error.message.rfind(';')),
                          "; recover this one with another --label, and move the label afterwards");
    }
    return error;
  }
  tell_of_state(recovered);
  tell_of_limits(recovered.terms, *key);
  PUDICA_TRY(print_change(globals, "Recovered", *key));
  if (globals.json) return {};
  return print(cat("It is from the backup of ", format_time(recovered.backup.create_time),
                   ", and has the new uid ", key->uid(), ".\n"));
}

Result<> recover_into_file(const Globals& globals, const RecoverKeyArguments& arguments) {
  const std::string recipient = PUDICA_TRY(arguments.envelope.read_recipient(globals));
  const RecoveredKey recovered = PUDICA_TRY(take_from_backup(arguments, recipient));
  PUDICA_TRY(arguments.envelope.write(recovered.envelope));
  tell_of_state(recovered);
  if (arguments.envelope.output == "-") return {};

  const std::string& id = arguments.target_id();
  const std::string fingerprint = to_hex(sha256(recovered.public_key));
  if (globals.json) {
    return print_json({{"id", id},
                       {"type", recovered.key.type},
                       {"label", recovered.key.label},
                       {"public_key", to_pem("PUBLIC KEY", recovered.public_key)},
                       {"fingerprint", fingerprint}});
  }
  return print(cat("Sealed the key with fingerprint ", fingerprint,
                   "\nOn the other store's host, run `pudica key import ", id, " FILE`.\n"));
}

Result<> recover_key(const Globals& globals, const RecoverKeyArguments& arguments) {
  if (const Result<> valid = check_key_id(arguments.target_id()); !valid.ok()) {
    return usage_error(valid.error().message);
  }
  v1::ImportKeyRequest request;
  PUDICA_TRY(arguments.settings.fill(*request.mutable_settings()));
  const EnvelopeFile& envelope = arguments.envelope;
  if (envelope.output.empty() && envelope.import_key.empty() && envelope.fingerprint.empty()) {
    return recover_into_store(globals, arguments, std::move(request));
  }
  if (envelope.output.empty() || envelope.import_key.empty()) {
    return usage_error("an envelope for another store needs both --import-key and -o");
  }
  if (request.settings().ByteSizeLong() != 0) {
    return usage_error("with -o, give --label and the other settings to `pudica key import`");
  }
  return recover_into_file(globals, arguments);
}

}  // namespace

void add_recover_key_command(Command top) {
  const auto arguments = std::make_shared<RecoverKeyArguments>();
  Command command = top.command("key").command("recover", "Bring one key back from a backup");
  command.option("ID", arguments->id, "The key's ID in the backup").required();
  command.option("--from", arguments->backup, "From `pudica backup`")
      .placeholder("BACKUP")
      .required();
  arguments->secret.add_options(command);
  command.option("--as", arguments->new_id, "Another ID, if a new key has taken its own")
      .placeholder("NEW_ID");
  arguments->settings.add_options(command);
  arguments->envelope.add_options(command, false);
  command.details(
      "It takes a secret of the backup's time. The key keeps its label, chain and limits; options\n"
      "can only tighten the limits. It goes into the running store or, with --import-key and -o,\n"
      "into an envelope for `pudica key import`. Example:\n"
      "  pudica key recover root-ca --from keys.backup --passphrase-file passphrase");
  command.secret_action([=](const Globals& globals) { return recover_key(globals, *arguments); });
}

}  // namespace pudica::cli
