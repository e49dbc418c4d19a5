// pudica key chain, set-chain
#include <openssl/pkcs7.h>
#include <openssl/x509v3.h>

#include <algorithm>

#include "cli/ca/x509.h"
#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/keys/commands.h"
#include "cli/keys/key_arguments.h"
#include "cli/keys/key_view.h"
#include "shared/base/text.h"
#include "shared/base/x509_name.h"
#include "shared/key_files/pem.h"
#include "shared/key_types/matching.h"
#include "shared/secrets/input.h"

namespace pudica::cli {
namespace {

using Certificates = std::vector<Certificate>;

constexpr size_t kMaxFileSize = size_t{256} * 1024;

Error bad_chain(std::string message) {
  return {Category::kInvalidArgument, "BAD_CHAIN", std::move(message)};
}

// Takes certificates that follow each other, or a PKCS#7 bundle. False if `der` is neither.
bool add_der(std::string_view der, Certificates& found) {
  const uint8_t* cursor = byte_data(der);
  const uint8_t* const end = cursor + der.size();
  const Owned<PKCS7, PKCS7_free> bundle(d2i_PKCS7(nullptr, &cursor, end - cursor));
  if (bundle && PKCS7_type_is_signed(bundle.get()) && bundle->d.sign != nullptr) {
    while (X509* certificate = sk_X509_shift(bundle->d.sign->cert)) found.emplace_back(certificate);
    return true;
  }
  for (cursor = byte_data(der); cursor != end;) {
    Certificate certificate(d2i_X509(nullptr, &cursor, end - cursor));
    if (!certificate) return false;
    found.push_back(std::move(certificate));
  }
  return true;
}

bool add_base64(std::string_view text, Certificates& found) {
  const std::optional<Secret> der = decode_base64(text);
  return der && add_der(der->view(), found);
}

// The file is read as a secret, since a private key often lies beside its certificates.
Result<Certificates> read_certificates(const std::string& path) {
  const Secret bytes = PUDICA_TRY(read_secret_file(path, kMaxFileSize));
  const Secret text = as_utf8(bytes.view());
  const std::vector<PemBlock> blocks = find_pem_blocks(text.view());
  Certificates found;
  for (const PemBlock& block : blocks) {
    const bool wanted = block.label == "CERTIFICATE" || block.label == "X509 CERTIFICATE" ||
                        block.label == "PKCS7" || block.label == "CMS";
    if (wanted && !(block.complete && add_base64(block.base64, found))) {
      return bad_chain(cat("certificate ", found.size() + 1, " in ", quote(path),
                           " is damaged or cut short; get a new copy"));
    }
  }
  if (blocks.empty() && !add_base64(text.view(), found) && !add_der(bytes.view(), found)) {
    found.clear();
  }
  if (found.empty()) {
    return bad_chain(cat(quote(path), " holds no certificates as PEM, DER or PKCS#7"));
  }
  return found;
}

// CAs hand out bundles in any order, and often with repeats.
Result<> put_in_order(Certificates pool, const v1::Key& key, v1::CertificateChain& chain) {
  const Pkey public_key = parse_public_key(key.public_key());
  auto next = std::ranges::find_if(pool, [&](const Certificate& certificate) {
    return certifies(certificate.get(), public_key.get());
  });
  if (next == pool.end()) {
    return bad_chain(cat("no certificate is for key ", quote(key.id()),
                         "; give the key's own along with its issuers"));
  }
  while (next != pool.end()) {
    const Certificate link(X509_dup(next->get()));
    chain.add_certificates(to_der(i2d_X509, link.get()));
    std::erase_if(pool,
                  [&](const Certificate& other) { return X509_cmp(other.get(), link.get()) == 0; });
    next = std::ranges::find_if(pool, [&](const Certificate& issuer) {
      return X509_check_issued(issuer.get(), link.get()) == X509_V_OK;
    });
  }
  if (pool.empty()) return {};
  return bad_chain(cat("the certificate of ",
                       quote(name_as_text(X509_get_subject_name(pool[0].get()))),
                       " is no part of the chain; leave it out, or add what links it"));
}

Result<> print_chain_as_json(const v1::Key& key) {
  Json list = Json::array();
  for (const std::string& der : key.certificate_chain()) {
    const uint8_t* cursor = byte_data(der);
    const Certificate certificate(d2i_X509(nullptr, &cursor, std::ssize(der)));
    PUDICA_TRY(check_openssl(certificate != nullptr, "read a certificate"));
    list.push_back({{"subject", name_as_text(X509_get_subject_name(certificate.get()))},
                    {"issuer", name_as_text(X509_get_issuer_name(certificate.get()))},
                    {"serial", serial_of(certificate.get())},
                    {"not_after", format_time(ca::expiry_of(certificate.get()))},
                    {"pem", to_pem("CERTIFICATE", der)}});
  }
  return print_json(list);
}

void add_chain(Command command) {
  const auto key = KeyArguments::of(command);
  const auto output = std::make_shared<std::string>();
  command.option("-o,--output", *output, "Write here, not to standard output").placeholder("OUT");
  command.action([=](const Globals& globals) -> Result<> {
    const v1::Key found = PUDICA_TRY(key->call(globals, "GetPublicKey", v1::GetKeyRequest()));
    if (globals.json && output->empty()) return print_chain_as_json(found);
    if (found.certificate_chain().empty()) {
      return Error{Category::kNotFound, "NO_CHAIN",
                   cat("key ", quote(found.id()), " has no certificate; give it one with ",
                       "`pudica key set-chain` or `pudica key self-sign --store`")};
    }
    std::string pem;
    for (const std::string& der : found.certificate_chain()) pem += to_pem("CERTIFICATE", der);
    return write_output(*output, pem);
  });
}

void add_set_chain(Command command) {
  struct ChainArguments {
    std::vector<std::string> files;
    bool clear = false;
  };
  const auto key = KeyArguments::of(command);
  const auto arguments = std::make_shared<ChainArguments>();
  command.option("FILE", arguments->files, "Certificates in any order, as PEM, DER or PKCS#7")
      .excludes(command.flag("--clear", arguments->clear, "Remove the chain"));
  command.action([=](const Globals& globals) -> Result<> {
    key->give_back_operand(arguments->files);
    if (arguments->clear && !arguments->files.empty()) return usage_error("--clear takes no FILE");
    v1::UpdateKeyRequest request;
    v1::CertificateChain& chain = *request.mutable_certificate_chain();
    if (!arguments->clear) {
      if (arguments->files.empty()) return usage_error("name the certificates' files, or --clear");
      Certificates pool;
      for (const std::string& path : arguments->files) {
        std::ranges::move(PUDICA_TRY(read_certificates(path)), std::back_inserter(pool));
      }
      const v1::Key found = PUDICA_TRY(key->call(globals, "GetPublicKey", v1::GetKeyRequest()));
      PUDICA_TRY(put_in_order(std::move(pool), found, chain));
    }
    return print_change(globals, "Updated", PUDICA_TRY(key->call(globals, "UpdateKey", request)));
  });
}

}  // namespace

void add_chain_commands(Command top) {
  Command key = top.command("key");
  add_chain(key.command("chain", "Print a key's certificate and its issuers as PEM"));
  add_set_chain(key.command("set-chain", "Store a key's certificate and its issuers"));
}

}  // namespace pudica::cli
