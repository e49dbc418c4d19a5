// pudica key import, pudica key seal, pudica store import-key: the commands that deal in envelopes.
#include <algorithm>

#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/keys/commands.h"
#include "cli/keys/envelope_file.h"
#include "cli/keys/import_key.h"
#include "cli/keys/key_view.h"
#include "shared/base/text.h"
#include "shared/envelope/envelope.h"
#include "shared/key_files/key_file.h"
#include "shared/key_types/table.h"
#include "shared/secrets/input.h"

namespace pudica::cli {
namespace {

struct KeySource {
  void add_password_option(Command& command) {
    command.option("--password-file", password_file, "The key file's password, on the first line")
        .placeholder("FILE");
  }

  Result<Secret> read() const {
    if (path == "-" && password_file == "-") {
      return usage_error("the key and its password cannot both come from standard input");
    }
    return read_secret_file(path, kMaxKeyFileSize);
  }

  Result<KeyFile> parse(const Secret& bytes) const {
    return named(parse_key_file(bytes.view(), [&] {
      if (!password_file.empty()) return read_password_file(password_file);
      return prompt_for_password("Password of the key file: ",
                                 "it is encrypted; give its password with --password-file");
    }));
  }

  template <typename T>
  Result<T> named(Result<T> result) const {
    if (result.ok()) return result;
    return blame_file(path, result.error());
  }

  std::string path;
  std::string password_file;
};

struct ImportArguments {
  std::string id;
  KeySource source;
  KeySettingsArguments settings;
};

struct SealArguments {
  KeySource source;
  std::string type;
  EnvelopeFile envelope;
  std::optional<std::string> id;
  KeySettingsArguments settings;
};

struct ImportKeyArguments {
  std::string output;
  bool is_signed = false;
};

Result<v1::Key> import_file(Client& client, const KeySource& source, v1::ImportKeyRequest request) {
  Secret bytes = PUDICA_TRY(source.read());
  if (bytes.view().starts_with(PUDICA_ENVELOPE_MAGIC)) {
    request.set_envelope(std::string(bytes.view()));
    return import_envelope(client, std::move(request));
  }
  KeyFile file = PUDICA_TRY(source.parse(std::exchange(bytes, Secret())));
  for (const std::string& der : file.chain) request.mutable_settings()->add_certificate_chain(der);
  return import_key(client, std::move(file.key), std::move(request), source.path);
}

Result<> run_import(const Globals& globals, const ImportArguments& arguments) {
  v1::ImportKeyRequest request;
  request.set_id(arguments.id);
  PUDICA_TRY(arguments.settings.fill(*request.mutable_settings()));
  Client client = PUDICA_TRY(Client::connect(globals));
  const v1::Key key = PUDICA_TRY(import_file(client, arguments.source, std::move(request)));
  return print_change(globals, "Imported", key);
}

Result<> print_import_key(const Globals& globals, const ImportKeyArguments& arguments) {
  Client client = PUDICA_TRY(Client::connect(globals));
  const ImportOffer offer = PUDICA_TRY(fetch_import_offer(client));
  std::string pem = to_pem("PUBLIC KEY", offer.public_key);
  if (arguments.is_signed || !client.store_identity().empty()) {
    if (offer.identity_signature.empty()) {
      return Error{Category::kUnimplemented, "DAEMON_OUTDATED",
                   "the daemon does not sign its import key; upgrade pudicad"};
    }
    pem = signed_offer_as_pem(offer);
  }
  const std::string fingerprint = to_hex(sha256(offer.public_key));
  if (!arguments.output.empty() || !globals.json) PUDICA_TRY(write_output(arguments.output, pem));
  if (globals.json) return print_json({{"public_key", pem}, {"fingerprint", fingerprint}});
  notice(cat("its fingerprint is ", fingerprint));
  return {};
}

Result<std::optional<Terms>> terms_to_seal(const SealArguments& arguments) {
  v1::KeySettings settings;
  PUDICA_TRY(arguments.settings.fill(settings));
  if (!arguments.id) {
    if (!settings.has_limits() && settings.allowed_operations().empty()) return std::nullopt;
    return usage_error("--allow and limits go with --id");
  }
  // An envelope for an ID that no key can have would be of no use, and may be the only copy.
  if (const Result<> valid = check_key_id(*arguments.id); !valid.ok()) {
    return usage_error(valid.error().message);
  }
  return terms_of(*arguments.id, settings);
}

Result<Pkey> key_to_seal(const SealArguments& arguments) {
  if (arguments.type.empty()) {
    return PUDICA_TRY(arguments.source.parse(PUDICA_TRY(arguments.source.read()))).key;
  }
  announce("Generating the key");
  return generate_key(arguments.type);
}

Result<> seal_key(const Globals& globals, const SealArguments& arguments) {
  if (arguments.type.empty() == arguments.source.path.empty()) {
    return usage_error("give either a key file or --type");
  }
  const std::optional<Terms> terms = PUDICA_TRY(terms_to_seal(arguments));
  const std::string recipient = PUDICA_TRY(arguments.envelope.read_recipient(globals));
  const Pkey key = PUDICA_TRY(key_to_seal(arguments));
  const std::string envelope =
      PUDICA_TRY(arguments.source.named(write_envelope(key.get(), recipient, nullptr, terms)));
  const std::string public_key = to_der(i2d_PUBKEY, key.get());
  if (terms && terms->allowed != Terms().allowed &&
      !PUDICA_TRY(key_type_of_public_key(public_key))->algorithm.decrypts) {
    return usage_error("this key can only sign; leave --allow out");
  }
  PUDICA_TRY(arguments.envelope.write(envelope));
  if (arguments.envelope.output == "-") return {};

  const std::string fingerprint = to_hex(sha256(public_key));
  if (globals.json) {
    return print_json(
        {{"public_key", to_pem("PUBLIC KEY", public_key)}, {"fingerprint", fingerprint}});
  }
  return print(cat("Sealed the key with fingerprint ", fingerprint, "\n"));
}

void add_import(Command command) {
  const auto arguments = std::make_shared<ImportArguments>();
  command.option("ID", arguments->id, "Up to 63 letters, digits, '.', '_' and '-'").required();
  command.option("FILE", arguments->source.path, "The private key").required();
  arguments->source.add_password_option(command);
  arguments->settings.add_options(command);
  command.details(
      "FILE is PKCS#1, SEC1, PKCS#8 or PKCS#12, PEM or DER, encrypted or not, or it comes from\n"
      "`pudica key seal`. The key's certificates in it are kept. The file itself is left as it "
      "is.");
  command.secret_action([=](const Globals& globals) { return run_import(globals, *arguments); });
}

void add_seal(Command command) {
  const auto arguments = std::make_shared<SealArguments>();
  command.option("FILE", arguments->source.path, "The private key, as for `pudica key import`");
  command.option("--type", arguments->type, "Generate a key instead").choices(key_type_names());
  arguments->envelope.add_options(command, true);
  command.option("--id", arguments->id, "The only ID under which it can be imported")
      .placeholder("ID");
  arguments->settings.add_usage_options(command);
  arguments->source.add_password_option(command);
  command.details(
      "This needs no daemon. On the signing host, run `pudica key import ID OUT`.\n"
      "The setting store_identity can stand in for --fingerprint.");
  command.secret_action([=](const Globals& globals) { return seal_key(globals, *arguments); });
}

void add_import_key(Command command) {
  const auto arguments = std::make_shared<ImportKeyArguments>();
  command.option("-o,--output", arguments->output, "Write here, not to standard output")
      .placeholder("OUT");
  command.flag("--signed", arguments->is_signed,
               "Add the store's signature, for a client that has pinned it");
  command.action([=](const Globals& globals) { return print_import_key(globals, *arguments); });
}

}  // namespace

void add_import_commands(Command top) {
  add_import(top.command("key").command("import", "Bring in a private key from a file"));
  add_seal(top.command("key").command("seal", "Encrypt a key for a store, on an offline machine"));
  add_import_key(top.command("store", "Check and maintain the key store")
                     .command("import-key", "Print the public key for `pudica key seal`"));
}

}  // namespace pudica::cli
