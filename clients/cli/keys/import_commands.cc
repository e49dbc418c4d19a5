// pudica key import, pudica key seal, pudica store import-key: the commands that deal in envelopes.
#include <unistd.h>

#include <algorithm>

#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/keys/commands.h"
#include "cli/keys/key_view.h"
#include "shared/base/file.h"
#include "shared/base/text.h"
#include "shared/envelope/envelope.h"
#include "shared/key_files/key_file.h"
#include "shared/key_files/pem.h"
#include "shared/key_types/table.h"
#include "shared/secrets/input.h"

namespace pudica::cli {
namespace {

// Reading a key file, and the trial signature, take their time on a slow host.
constexpr std::chrono::minutes kImportTime(2);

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
    if (result.ok() || path.empty()) return result;
    Error error = result.error();
    error.message = cat("cannot use ", quote(path), ": ", error.message);
    return error;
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
  std::string import_key;
  std::string fingerprint;
  std::string output;
};

Result<std::string> fetch_import_key(Client& client) {
  return PUDICA_TRY(
             client.call<v1::GetImportKeyResponse>("GetImportKey", v1::GetImportKeyRequest()))
      .public_key();
}

// The plaintext key is gone again before the request is sent.
Result<> pack(const KeySource& source, Client& client, v1::ImportKeyRequest& request) {
  const Secret bytes = PUDICA_TRY(source.read());
  if (bytes.view().starts_with(PUDICA_ENVELOPE_MAGIC)) {
    request.set_envelope(std::string(bytes.view()));
    return {};
  }
  const KeyFile file = PUDICA_TRY(source.parse(bytes));
  const std::string import_key = PUDICA_TRY(fetch_import_key(client));
  request.set_envelope(
      PUDICA_TRY(source.named(write_envelope(file.key.get(), import_key, nullptr))));
  for (const std::string& der : file.chain) request.mutable_settings()->add_certificate_chain(der);
  return {};
}

Result<> import_key(const Globals& globals, const ImportArguments& arguments) {
  v1::ImportKeyRequest request;
  request.set_id(arguments.id);
  request.set_request_id(to_hex(random_bytes(16)));
  PUDICA_TRY(arguments.settings.fill(*request.mutable_settings()));
  Client client = PUDICA_TRY(Client::connect(globals));
  PUDICA_TRY(pack(arguments.source, client, request));
  client.allow_at_least(kImportTime);
  const auto response = PUDICA_TRY(client.call<v1::KeyResponse>("ImportKey", request));
  return print_change(globals, "Imported", response.key());
}

Result<> print_import_key(const Globals& globals, const std::string& output) {
  Client client = PUDICA_TRY(Client::connect(globals));
  const std::string der = PUDICA_TRY(fetch_import_key(client));
  const std::string pem = to_pem("PUBLIC KEY", der);
  const std::string fingerprint = to_hex(sha256(der));
  if (!output.empty() || !globals.json) PUDICA_TRY(write_output(output, pem));
  if (globals.json) return print_json({{"public_key", pem}, {"fingerprint", fingerprint}});
  notice(cat("its fingerprint is ", fingerprint));
  return {};
}

Result<std::string> read_pinned_import_key(const std::string& path, std::string pin) {
  std::erase_if(pin, [](char c) { return c == ':' || c == ' '; });
  const std::optional<std::string> digest = from_hex(pin);
  if (!digest || digest->size() != 32) return usage_error("--fingerprint takes 64 hex digits");

  std::string der = PUDICA_TRY(read_file(path, kMaxKeyFileSize));
  const Secret text = as_utf8(der);
  for (const PemBlock& block : find_pem_blocks(text.view())) {
    const std::optional<Secret> decoded = decode_base64(block.base64);
    if (decoded && block.label == "PUBLIC KEY") der = decoded->view();
  }
  if (sha256(der) == *digest) return der;
  return Error{Category::kFailedPrecondition, "BAD_IMPORT_KEY",
               cat(quote(path), " does not have that fingerprint; get both again with ",
                   "`pudica store import-key` on the signing host")};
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
  // The file may be the only copy of a key that was generated here before.
  if (access(arguments.output.c_str(), F_OK) == 0) {
    return Error{Category::kAlreadyExists, "FILE_EXISTS",
                 cat(quote(arguments.output), " exists already; choose another name")};
  }
  const std::string import_key =
      PUDICA_TRY(read_pinned_import_key(arguments.import_key, arguments.fingerprint));
  const Pkey key = PUDICA_TRY(key_to_seal(arguments));
  const std::string envelope =
      PUDICA_TRY(arguments.source.named(write_envelope(key.get(), import_key, nullptr)));
  if (arguments.output == "-") return print_bytes(envelope);
  PUDICA_TRY(replace_file(arguments.output, envelope));

  const std::string public_key = to_der(i2d_PUBKEY, key.get());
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
  command.secret_action([=](const Globals& globals) { return import_key(globals, *arguments); });
}

void add_seal(Command command) {
  const auto arguments = std::make_shared<SealArguments>();
  command.option("FILE", arguments->source.path, "The private key, as for `pudica key import`");
  command.option("--type", arguments->type, "Generate a key instead").choices(key_type_names());
  command.option("--import-key", arguments->import_key, "From `pudica store import-key`")
      .placeholder("FILE")
      .required();
  command.option("--fingerprint", arguments->fingerprint, "Its fingerprint, brought another way")
      .placeholder("HEX")
      .required();
  command.option("-o,--output", arguments->output, "The new file").placeholder("OUT").required();
  arguments->source.add_password_option(command);
  command.details("This needs no daemon. On the signing host, run `pudica key import ID OUT`.");
  command.secret_action([=](const Globals& globals) { return seal_key(globals, *arguments); });
}

void add_import_key(Command command) {
  const auto output = std::make_shared<std::string>();
  command.option("-o,--output", *output, "Write here, not to standard output").placeholder("OUT");
  command.action([=](const Globals& globals) { return print_import_key(globals, *output); });
}

}  // namespace

void add_import_commands(Command top) {
  add_import(top.command("key").command("import", "Bring in a private key from a file"));
  add_seal(top.command("key").command("seal", "Encrypt a key for a store, on an offline machine"));
  add_import_key(top.command("store", "Check and maintain the key store")
                     .command("import-key", "Print the public key for `pudica key seal`"));
}

}  // namespace pudica::cli
