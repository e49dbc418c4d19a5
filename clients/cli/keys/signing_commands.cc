// pudica sign, pudica decrypt
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/keys/commands.h"
#include "pudica/v1/operations.pb.h"
#include "shared/base/file.h"
#include "shared/base/openssl.h"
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
    command.option("--hash", hash, "The hash function").choices(kHashes);
    command.option("--mgf1-hash", mgf1_hash, "That of MGF1, if it differs").choices(kHashes);
    command.option("-o,--output", output, "Write here, not to standard output").placeholder("OUT");
  }

  KeyChoice key;
  std::string input;
  std::string output;
  std::string hash = "sha256";
  std::string mgf1_hash;
  std::string padding;
};

struct SignArguments : Operation {
  std::optional<uint32_t> salt_length;
  std::string encoding;
  bool prehashed = false;
};

struct DecryptArguments : Operation {
  std::string oaep_label;
};

Result<std::string> hash_file(const std::string& path, const std::string& hash) {
  const Fd file = path == "-" ? Fd(dup(STDIN_FILENO)) : PUDICA_TRY(open_file(path, O_RDONLY));
  struct stat facts {};
  const uint64_t total = fstat(file.get(), &facts) == 0 ? facts.st_size : 0;
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> state(EVP_MD_CTX_new());
  PUDICA_TRY(
      check_openssl(EVP_DigestInit(state.get(), EVP_get_digestbyname(hash.c_str())) == 1, "hash"));

  ProgressMeter meter("MiB hashed");
  std::string block(size_t{256} * 1024, '\0');
  uint64_t done = 0;
  while (const ssize_t size = TEMP_FAILURE_RETRY(read(file.get(), block.data(), block.size()))) {
    const int cause = errno;
    if (size < 0) return system_error(cat("cannot read ", quote(path)), cause);
    PUDICA_TRY(check_openssl(EVP_DigestUpdate(state.get(), block.data(), size) == 1, "hash"));
    done += size;
    meter.show(done >> 20, total >> 20);
  }
  std::string digest(EVP_MD_CTX_get_size(state.get()), '\0');
  PUDICA_TRY(
      check_openssl(EVP_DigestFinal(state.get(), writable_data(digest), nullptr) == 1, "hash"));
  return digest;
}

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

Result<> sign(const Globals& globals, const SignArguments& arguments) {
  v1::SignRequest request;
  PUDICA_TRY(arguments.key.fill(*request.mutable_key()));
  PUDICA_TRY(check_output(arguments));
  request.set_hash(hash_named(arguments.hash));
  request.set_mgf1_hash(hash_named(arguments.mgf1_hash));
  if (!arguments.padding.empty()) {
    request.set_padding(arguments.padding == "pss" ? v1::PADDING_PSS : v1::PADDING_PKCS1);
  }
  if (arguments.salt_length) request.set_pss_salt_length(*arguments.salt_length);
  if (!arguments.encoding.empty()) {
    request.set_ecdsa_encoding(arguments.encoding == "raw" ? v1::ECDSA_ENCODING_RAW
                                                           : v1::ECDSA_ENCODING_DER);
  }
  request.set_digest(PUDICA_TRY(arguments.prehashed ? read_small_input(arguments.input)
                                                    : hash_file(arguments.input, arguments.hash)));
  const auto response = PUDICA_TRY(call<v1::SignResponse>(globals, "Sign", request));
  return deliver(globals, arguments, response, "signature", response.signature(), 0666);
}

Result<> decrypt(const Globals& globals, const DecryptArguments& arguments) {
  v1::DecryptRequest request;
  PUDICA_TRY(arguments.key.fill(*request.mutable_key()));
  PUDICA_TRY(check_output(arguments));
  const std::optional<std::string> label = from_hex(arguments.oaep_label);
  if (!label) return usage_error("--oaep-label takes hex digits");
  request.set_oaep_label(*label);
  request.set_hash(hash_named(arguments.hash));
  request.set_mgf1_hash(hash_named(arguments.mgf1_hash));
  request.set_ciphertext(PUDICA_TRY(read_small_input(arguments.input)));
  const auto response = PUDICA_TRY(call<v1::DecryptResponse>(globals, "Decrypt", request));
  return deliver(globals, arguments, response, "plaintext", response.plaintext(), 0600);
}

void add_sign(Command command) {
  const auto arguments = std::make_shared<SignArguments>();
  arguments->add_options(command, "What to sign, of any size");
  command.option("--padding", arguments->padding, "For RSA (default: pkcs1)")
      .choices({"pkcs1", "pss"});
  command.number("--salt-length", arguments->salt_length, {0, 512},
                 "For PSS, in bytes (default: the digest's length)");
  command.option("--encoding", arguments->encoding, "For ECDSA; raw is r and s (default: der)")
      .choices({"der", "raw"});
  command.flag("--digest", arguments->prehashed, "FILE holds the digest already, as bytes");
  command.details(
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
