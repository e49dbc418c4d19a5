// pudica key csr, self-sign
#include <algorithm>

#include "cli/ca/x509.h"
#include "cli/core/client.h"
#include "cli/core/json.h"
#include "cli/keys/commands.h"
#include "cli/keys/key_arguments.h"
#include "shared/base/text.h"
#include "shared/key_types/table.h"

namespace pudica::cli {
namespace {

using Name = Owned<X509_NAME, X509_NAME_free>;

// "sha256; sha384 for p384"
std::string default_hashes() {
  std::string text = "sha256";
  for (const KeyType& type : key_types()) {
    if (type.certificate_hash == Hash::kSha256) continue;
    const std::string hash = ca::certificate_hash_of(type);
    text += cat("; ", hash.empty() ? "none" : hash, " for ", type.name);
  }
  return text;
}

struct CertificateArguments {
  static std::shared_ptr<CertificateArguments> of(Command& command) {
    auto given = std::make_shared<CertificateArguments>();
    given->key = KeyArguments::of(command);
    command.option(
        "--subject", given->subject,
        "Such as '/O=Example/CN=Releases' (default: CN is the first --dns, or the label)");
    command.option("--dns", given->names.dns_names, "A DNS name");
    command.option("--ip", given->names.addresses, "An IP address");
    command.option("--uri", given->names.uris, "A URI");
    command.flag("--ca", given->is_ca, "For a key that will sign certificates");
    command
        .option("--hash", given->hash, cat("The hash function (default: ", default_hashes(), ")"))
        .choices({"sha256", "sha384", "sha512"});
    command.option("-o,--output", given->output, "Write here, not to standard output")
        .placeholder("OUT");
    return given;
  }

  std::shared_ptr<KeyArguments> key;
  std::string subject;
  ca::Holder names;
  bool is_ca = false;
  std::string hash;
  std::string output;
  uint32_t days = 365;
  bool store = false;
};

std::string trimmed(const std::string& text) {
  const size_t first = text.find_first_not_of(' ');
  return first == std::string::npos ? ""
                                    : text.substr(first, text.find_last_not_of(' ') + 1 - first);
}

// "/O=A/CN=B" or "O=A, CN=B", in the order written. A backslash makes the next character plain.
std::vector<std::string> split_subject(std::string_view subject) {
  const char separator = subject.starts_with('/') ? '/' : ',';
  std::vector<std::string> parts(1);
  for (size_t i = 0; i < subject.size(); ++i) {
    if (subject[i] == separator) {
      parts.emplace_back();
    } else {
      parts.back() += subject[i] == '\\' && i + 1 < subject.size() ? subject[++i] : subject[i];
    }
  }
  std::erase(parts, "");
  return parts;
}

Result<Name> subject_for(const CertificateArguments& given, const v1::Key& key) {
  std::vector<std::string> parts = split_subject(given.subject);
  if (parts.empty()) {
    parts = {"CN=" + (given.names.dns_names.empty() ? key.label() : given.names.dns_names[0])};
  }
  Name name(X509_NAME_new());
  for (const std::string& part : parts) {
    const size_t equals = std::min(part.find('='), part.size());
    const std::string field = trimmed(part.substr(0, equals));
    const std::string value = equals < part.size() ? trimmed(part.substr(equals + 1)) : "";
    if (value.empty() || !is_printable(value) ||
        X509_NAME_add_entry_by_txt(name.get(), field.c_str(), MBSTRING_UTF8, byte_data(value), -1,
                                   -1, 0) != 1) {
      return usage_error(
          cat(quote(part), " cannot be part of a subject; give --subject fields such ",
              "as C (two letters), O, OU and CN (up to 64): '/O=Example/CN=Releases'"));
    }
  }
  return name;
}

// What a request and a self-signed certificate have in common.
struct Draft {
  ca::SigningKey key;
  Certificate certificate;
};

Result<Draft> begin(const Globals& globals, const CertificateArguments& given) {
  const v1::Key key = PUDICA_TRY(given.key->call(globals, "GetPublicKey", v1::GetKeyRequest()));
  Draft draft{.key = PUDICA_TRY(ca::SigningKey::in_daemon(globals, key, given.hash))};
  const Name subject = PUDICA_TRY(subject_for(given, key));
  const ca::GeneralNames names = PUDICA_TRY(ca::alternative_names(given.names));
  draft.certificate =
      PUDICA_TRY(ca::blank_certificate(draft.key.get(), static_cast<int>(given.days)));
  X509* const made = draft.certificate.get();
  PUDICA_TRY(check_openssl(
      X509_set_subject_name(made, subject.get()) == 1 &&
          X509_set_issuer_name(made, subject.get()) == 1 &&
          ca::add_extension(made, made, NID_basic_constraints,
                            given.is_ca ? "critical,CA:TRUE" : "critical,CA:FALSE") &&
          ca::add_extension(made, made, NID_key_usage,
                            given.is_ca ? "critical,digitalSignature,keyCertSign,cRLSign"
                                        : "critical,digitalSignature") &&
          (sk_GENERAL_NAME_num(names.get()) == 0 ||
           X509_add1_ext_i2d(made, NID_subject_alt_name, names.get(), 0, X509V3_ADD_DEFAULT) == 1),
      "make a certificate"));
  return draft;
}

Result<> deliver(const Globals& globals, const CertificateArguments& given,
                 const std::string& pem) {
  if (globals.json && given.output.empty()) return print_json({{"pem", pem}});
  return write_output(given.output, pem);
}

Result<> make_request(const Globals& globals, const CertificateArguments& given) {
  const Draft draft = PUDICA_TRY(begin(globals, given));
  X509* const model = draft.certificate.get();
  const Owned<X509_REQ, X509_REQ_free> request(X509_to_X509_REQ(model, nullptr, nullptr));
  PUDICA_TRY(check_openssl(
      request && X509_REQ_add_extensions(request.get(), X509_get0_extensions(model)) == 1,
      "make a request"));
  const std::string der = PUDICA_TRY(draft.key.sign(request.get()));
  return deliver(globals, given, to_pem("CERTIFICATE REQUEST", der));
}

Result<> make_certificate(const Globals& globals, const CertificateArguments& given) {
  const Draft draft = PUDICA_TRY(begin(globals, given));
  const std::string der =
      to_der(i2d_X509, PUDICA_TRY(draft.key.sign(draft.certificate.get())).get());
  if (given.store) {
    v1::UpdateKeyRequest request;
    request.mutable_certificate_chain()->add_certificates(der);
    PUDICA_TRY(given.key->call(globals, "UpdateKey", request));
  }
  return deliver(globals, given, to_pem("CERTIFICATE", der));
}

}  // namespace

void add_certificate_commands(Command top) {
  Command key = top.command("key");
  Command requesting = key.command("csr", "Make a certificate request for a key");
  requesting.action([given = CertificateArguments::of(requesting)](const Globals& globals) {
    return make_request(globals, *given);
  });

  Command signing = key.command("self-sign", "Make a self-signed certificate for a key");
  const auto given = CertificateArguments::of(signing);
  signing.number("--days", given->days, {1, 36500}, "How long the certificate lasts");
  signing.flag("--store", given->store, "Also make it the key's chain, in place of any other");
  signing.action([=](const Globals& globals) { return make_certificate(globals, *given); });
}

}  // namespace pudica::cli
