// An input is a request to `pudica ssh-agent`, or else a file of certificates.
#include "cli/agent/certificates.h"
#include "cli/agent/protocol.h"
#include "fuzz.h"
#include "samples.h"
#include "shared/key_files/ssh_key_types.h"
#include "shared/key_types/der.h"

namespace pudica::fuzz {
namespace {

namespace agent = cli::agent;

// It takes the data for the daemon's signature and for its public key, so an input edits those too.
struct EchoingKeyring : agent::Keyring {
  Result<std::vector<agent::Identity>> identities() override {
    return std::vector<agent::Identity>{{"blob", "comment"}};
  }
  Result<std::string> sign(const std::string& key, Hash /*hash*/, std::string_view data) override {
    require(ssh::key_form_named(ssh::Reader(key).string()) != nullptr, "only plain keys sign");
    succeeded(ssh::public_key_blob(data));
    ++signatures;
    return std::string(data);
  }

  int signatures = 0;
};

bool run_ssh_agent(Input input) {
  const std::string_view bytes = input.rest();
  EchoingKeyring keyring;
  const Result<std::string> reply = agent::answer(bytes, keyring);
  if (!succeeded(reply)) {
    require(keyring.signatures == 0, "a refused request signs nothing");
    return succeeded(agent::read_certificates(file_with(bytes)));
  }
  ssh::Reader fields(*reply);
  const uint8_t type = fields.byte();
  require(keyring.signatures == (type == 14 ? 1 : 0), "only a request to sign signs");
  if (type == 12) {
    for (uint32_t left = 2 * fields.uint32(); left > 0; --left) fields.string();
  } else if (type == 14) {
    ssh::Reader signature(fields.string());
    require(!signature.string().empty(), "a signature names its algorithm");
    signature.string();
    require(signature.finished(), "a signature is well formed");
  }
  require(fields.finished(), "an answer is well formed");
  return true;
}

// With an empty value in each of its own fields.
std::string certificate_of(const std::string& key) {
  ssh::Reader fields(key);
  const std::string type = cat(fields.string(), "-cert-v01@openssh.com");
  return cat(ssh::string(type), ssh::string("nonce"), fields.rest(), std::string(56, '\0'));
}

Seeds ssh_agent_seeds() {
  const auto request = [](std::string_view key, std::string_view data, uint32_t flags) {
    return cat("\x0d", ssh::string(key), ssh::string(data), ssh::uint32(flags));
  };
  const std::string rsa_info = to_der(i2d_PUBKEY, Samples::get().rsa.get());
  const std::string ec_info = to_der(i2d_PUBKEY, Samples::get().ec.get());
  const std::string rsa = must(ssh::public_key_blob(rsa_info));
  const std::string ec = must(ssh::public_key_blob(ec_info));
  const std::string certificate = certificate_of(ssh::string("ssh-ed25519") + ssh::string("point"));
  std::string base64(2 * certificate.size(), '\0');
  base64.resize(EVP_EncodeBlock(writable_data(base64), byte_data(certificate),
                                static_cast<int>(certificate.size())));
  return {"\x0b",
          "\x1b" + ssh::string("query"),
          request(rsa, rsa_info, 2),
          request(certificate_of(rsa), "", 4),
          request(ec, der::ecdsa_signature(std::string(64, '\xaa')), 0),
          request(certificate_of(ec), ec_info, 0),
          request(certificate, "message", 0),
          cat("# mine\r\nssh-ed25519-cert-v01@openssh.com ", base64, " me\n")};
}

}  // namespace

Target ssh_agent_target() { return {ssh_agent_seeds, run_ssh_agent}; }

}  // namespace pudica::fuzz
