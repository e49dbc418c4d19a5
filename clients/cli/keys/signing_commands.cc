// pudica sign, pudica decrypt
#include <sys/stat.h>

#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/keys/commands.h"
#include "cli/keys/input_file.h"
#include "cli/keys/key_arguments.h"
#include "pudica/v1/operations.pb.h"
#include "shared/base/request_limit.h"
#include "shared/base/text.h"
#include "shared/secrets/input.h"

namespace pudica::cli {
namespace {

constexpr size_t kMaxSmallInput = 4096;  // a digest or a ciphertext

// In the order of v1::Hash.
const std::vector<std::string> kHashes{"sha1", "sha224", "sha256", "sha384", "sha512"};

// HASH_UNSPECIFIED for an empty name.
v1::Hash hash_named(const std::string& name) {
  const auto found = std::ranges::find(kHashes, name);
  return static_cast<v1::Hash>(found == kHashes.end() ? 0 : found - kHashes.begin() + 1);
}

struct Operation {
  void add_options(Command& command, const std::string& input_help) {
    command.option("FILE", input, input_help).required();
    key.add_options(command);
    command.option("--hash", hash, "The hash function (default: sha256)").choices(kHashes);
    command.option("--mgf1-hash", mgf1_hash, "That of MGF1, if it differs").choices(kHashes);
    command.option("-o,--output", output, "Write here, not to standard output").placeholder("OUT");
  }

  [[nodiscard]] std::string hash_or_default() const { return hash.empty() ? "sha256" : hash; }

  KeyChoice key;
  std::string input;
  std::string output;
  std::string hash;
  std::string mgf1_hash;
  std::string padding;
};

struct SignArguments : Operation {
  [[nodiscard]] bool are_for_ed25519() const { return ed25519ph || !context.empty(); }

  std::optional<uint32_t> salt_length;
  std::string encoding;
  bool prehashed = false;
  bool ed25519ph = false;
  std::string context;
};

struct DecryptArguments : Operation {
  std::string oaep_label;
};

Result<std::string> read_small_input(const std::string& path) {
  return std::string(PUDICA_TRY(read_secret_file(path, kMaxSmallInput)).view());
}

Result<> check_output(const Operation& operation) {
  struct stat in {};
  struct stat out {};
  if (stat(operation.input.c_str(), &in) == 0 && stat(operation.output.c_str(), &out) == 0 &&
      S_ISREG(in.st_mode) && in.st_dev == out.st_dev && in.st_ino == out.st_ino) {
    return usage_error(cat("the output would overwrite the input ", quote(operation.input)));
  }
  return {};
}

// With --json, standard output has the result in hex instead of as bytes.
template <typename Response>
Result<> deliver(const Globals& globals, const Operation& operation, const Response& response,
                 const char* name, const std::string& bytes, mode_t mode) {
  const bool to_file = !operation.output.empty() && operation.output != "-";
  if (to_file || !globals.json) PUDICA_TRY(write_output(operation.output, bytes, mode));
  if (!globals.json) return {};
  Json result{{"key_id", response.key_id()},
              {"key_uid", response.key_uid()},
              {"protection", json_of(response.protection())}};
  if (!to_file) result[name] = to_hex(bytes);
  return print_json(result);
}

Error unsuited(std::string message) {
  return {Category::kInvalidArgument, "BAD_PARAMETERS", std::move(message)};
}

Result<std::string> digest_of_input(const SignArguments& arguments, const std::string& hash) {
  return arguments.prehashed ? read_small_input(arguments.input) : hash_file(arguments.input, hash);
}

Result<> fill_for_digest(const SignArguments& arguments, v1::SignRequest& request) {
  // An older daemon would pass these over.
  if (arguments.are_for_ed25519()) {
    return unsuited("--ed25519ph and --context go with an Ed25519 key only; leave them out");
  }
  request.set_hash(hash_named(arguments.hash_or_default()));
  request.set_mgf1_hash(hash_named(arguments.mgf1_hash));
  if (!arguments.padding.empty()) {
    request.set_padding(arguments.padding == "pss" ? v1::PADDING_PSS : v1::PADDING_PKCS1);
  }
  if (arguments.salt_length) request.set_pss_salt_length(*arguments.salt_length);
  if (!arguments.encoding.empty()) {
    request.set_ecdsa_encoding(arguments.encoding == "raw" ? v1::ECDSA_ENCODING_RAW
                                                           : v1::ECDSA_ENCODING_DER);
  }
  request.set_digest(PUDICA_TRY(digest_of_input(arguments, arguments.hash_or_default())));
  return {};
}

Result<> check_suits_ed25519(const SignArguments& arguments) {
  const std::pair<const char*, bool> of_other_keys[] = {
      {"--padding", !arguments.padding.empty()},
      {"--salt-length", arguments.salt_length.has_value()},
      {"--mgf1-hash", !arguments.mgf1_hash.empty()},
      {"--encoding", !arguments.encoding.empty()}};
  for (const auto& [option, is_given] : of_other_keys) {
    if (is_given) return unsuited(cat("an Ed25519 key takes no ", option, "; leave it out"));
  }
  if (arguments.ed25519ph) {
    if (arguments.hash.empty() || arguments.hash == "sha512") return {};
    return unsuited("Ed25519ph hashes with SHA-512 only; leave --hash out");
  }
  if (arguments.hash.empty() && !arguments.prehashed) return {};
  return unsuited(cat("an Ed25519 key signs the file itself, and takes no ",
                      arguments.prehashed ? "--digest" : "--hash",
                      "; leave it out, or sign a SHA-512 with --ed25519ph"));
}

Result<> fill_for_ed25519(const SignArguments& arguments, v1::SignRequest& request) {
  PUDICA_TRY(check_suits_ed25519(arguments));
  request.set_ed25519_context(arguments.context);
  if (arguments.ed25519ph) {
    request.set_ed25519ph(true);
    request.set_digest(PUDICA_TRY(digest_of_input(arguments, "sha512")));
    return {};
  }
  request.set_data(PUDICA_TRY(read_start_of_file(arguments.input, kMaxRequestBytes)));
  if (request.ByteSizeLong() <= kMaxRequestBytes) return {};
  return Error{Category::kInvalidArgument, "TOO_LARGE",
               cat("an Ed25519 key signs the file itself, and ", quote(arguments.input),
                   " does not fit a request of ", kMaxRequestMib,
                   " MiB; add --ed25519ph, and verify the signature as Ed25519ph")};
}

Result<> sign(const Globals& globals, const SignArguments& arguments) {
  v1::GetKeyRequest lookup;
  PUDICA_TRY(arguments.key.fill(*lookup.mutable_key()));
  PUDICA_TRY(check_output(arguments));
  Client client = PUDICA_TRY(Client::connect(globals));
  client.settle_on_any_endpoint();
  // Only Ed25519 depends on this, so a quota on reads must not stop any other signature.
  const auto found = client.call<v1::KeyResponse>("GetPublicKey", lookup);
  if (!found.ok() &&
      (found.error().category != Category::kResourceExhausted || arguments.are_for_ed25519())) {
    return found.error();
  }

  v1::SignRequest request;
  *request.mutable_key() = lookup.key();
  PUDICA_TRY(found.ok() && is_ed25519(found->key()) ? fill_for_ed25519(arguments, request)
                                                    : fill_for_digest(arguments, request));
  const auto response = client.call<v1::SignResponse>("Sign", request);
  if (!response.ok()) {
    return !found.ok() && response.error().reason == "BAD_PARAMETERS" ? found.error()
                                                                      : response.error();
  }
  return deliver(globals, arguments, *response, "signature", response->signature(), 0666);
}

Result<> decrypt(const Globals& globals, const DecryptArguments& arguments) {
  v1::DecryptRequest request;
  PUDICA_TRY(arguments.key.fill(*request.mutable_key()));
  PUDICA_TRY(check_output(arguments));
  const std::optional<std::string> label = from_hex(arguments.oaep_label);
  if (!label) return usage_error("--oaep-label takes hex digits");
  request.set_oaep_label(*label);
  request.set_hash(hash_named(arguments.hash_or_default()));
  request.set_mgf1_hash(hash_named(arguments.mgf1_hash));
  request.set_ciphertext(PUDICA_TRY(read_small_input(arguments.input)));
  const auto response = PUDICA_TRY(call<v1::DecryptResponse>(globals, "Decrypt", request));
  return deliver(globals, arguments, response, "plaintext", response.plaintext(), 0600);
}

void add_sign(Command command) {
  const auto arguments = std::make_shared<SignArguments>();
  arguments->add_options(command, "What to sign");
  command.option("--padding", arguments->padding, "For RSA (default: pkcs1)")
      .choices({"pkcs1", "pss"});
  command.number("--salt-length", arguments->salt_length, {0, 512},
                 "For PSS, in bytes (default: the digest's length)");
  command.option("--encoding", arguments->encoding, "For ECDSA; raw is r and s (default: der)")
      .choices({"der", "raw"});
  command.flag("--digest", arguments->prehashed, "FILE holds the digest already, as bytes");
  command.flag("--ed25519ph", arguments->ed25519ph,
               "For Ed25519: sign FILE's SHA-512, which verifies only as Ed25519ph");
  command.option("--context", arguments->context, "For Ed25519: RFC 8032's context");
  command.details(
      "An Ed25519 key signs FILE itself, as `openssl pkeyutl -sign -rawin` would, if that is\n"
      "under 4 MiB. Other keys, and --ed25519ph, sign the digest of a file of any size.\n"
      "Example:\n"
      "  pudica sign --key release -o app.sig app.tar\n"
      "  pudica key public release > release.pem\n"
      "  openssl dgst -sha256 -verify release.pem -signature app.sig app.tar");
  command.action([=](const Globals& globals) { return sign(globals, *arguments); });
}

void add_decrypt(Command command) {
  const auto arguments = std::make_shared<DecryptArguments>();
  arguments->add_options(command, "The ciphertext");
  command.option("--padding", arguments->padding, "The only padding").choices({"oaep"});
  command.option("--oaep-label", arguments->oaep_label, "OAEP's label").placeholder("HEX");
  command.details(
      "The key must allow it: pudica key update ID --allow sign,decrypt\n"
      "OpenSSL's OAEP uses SHA-1 unless told otherwise: add --hash sha1 for that.");
  command.action([=](const Globals& globals) { return decrypt(globals, *arguments); });
}

}  // namespace

void add_signing_commands(Command top) {
  add_sign(top.command("sign", "Sign a file, as `openssl dgst -sign` would"));
  add_decrypt(top.command("decrypt", "Decrypt RSA-OAEP"));
}

}  // namespace pudica::cli
