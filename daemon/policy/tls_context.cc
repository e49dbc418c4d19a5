#include "policy/tls_context.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <algorithm>
#include <ctime>

#include "policy/certificate_names.h"
#include "policy/tls_trial.h"
#include "shared/base/file.h"
#include "shared/base/openssl.h"
#include "shared/base/text.h"
#include "shared/base/x509_name.h"

namespace pudica::policy {
namespace {

using Bio = Owned<BIO, BIO_free>;
using Crl = Owned<X509_CRL, X509_CRL_free>;

constexpr size_t kMaxFileSize = size_t{16} << 20;

Error bad_file(const std::string& path, std::string_view problem) {
  ERR_clear_error();
  return {Category::kInvalidArgument, "BAD_CONFIG", cat(path, ": ", problem)};
}

Bio reader_of(std::string_view text) {
  return Bio(BIO_new_mem_buf(text.empty() ? "" : text.data(), static_cast<int>(text.size())));
}

// Files that were joined with `cat` can have a byte-order mark before each block.
Result<std::string> read_pem(const std::string& path) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  std::string text = PUDICA_TRY(read_file(path, kMaxFileSize));
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  for (size_t at = 0; (at = text.find(kMark, at)) != std::string::npos;) {
    text.replace(at, kMark.size(), "\n");
  }
  return text;
}

int no_password(char* /*buffer*/, int /*size*/, int /*writing*/, void* /*context*/) { return -1; }

// Empty if a block is damaged: half a file must not pass for a whole one.
template <typename Object>
std::vector<Object> parse_all(std::string_view pem, auto read) {
  const Bio reader = reader_of(pem);
  std::vector<Object> objects;
  while (Object object{read(reader.get(), nullptr, no_password, nullptr)}) {
    objects.push_back(std::move(object));
  }
  if (ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE) objects.clear();
  ERR_clear_error();
  return objects;
}

Result<std::vector<Certificate>> read_certificates(const std::string& path) {
  auto certificates = parse_all<Certificate>(PUDICA_TRY(read_pem(path)), PEM_read_bio_X509);
  if (!certificates.empty()) return certificates;
  return bad_file(path, "this holds no whole PEM certificates; `openssl x509` converts DER");
}

std::string written_by(auto write) {
  const Bio out(BIO_new(BIO_s_mem()));
  write(out.get());
  char* data = nullptr;
  const long size = BIO_get_mem_data(out.get(), &data);
  return {data, data + size};
}

std::string to_pem(const std::vector<Certificate>& certificates) {
  return written_by([&](BIO* out) {
    for (const Certificate& certificate : certificates) PEM_write_bio_X509(out, certificate.get());
  });
}

int64_t seconds_of(const ASN1_TIME* time) {
  std::tm parts{};
  return ASN1_TIME_to_tm(time, &parts) == 1 ? timegm(&parts) : 0;
}

observe::CertificateExpiry expiry(std::string role, const X509_NAME* name, const ASN1_TIME* end) {
  return {std::move(role),
          written_by([name](BIO* out) { X509_NAME_print_ex(out, name, 0, XN_FLAG_RFC2253); }),
          seconds_of(end)};
}

observe::CertificateExpiry expiry(std::string role, const Certificate& certificate) {
  return expiry(std::move(role), X509_get_subject_name(certificate.get()),
                X509_get0_notAfter(certificate.get()));
}

Error untrusted(std::string_view why) {
  return {Category::kUnauthenticated, "CERTIFICATE_UNTRUSTED",
          cat("the client's certificate is not accepted: ", why)};
}

void free_list(STACK_OF(X509) * list) { sk_X509_free(list); }

}  // namespace

struct TlsContext::Authorities {
  // A list counts for as long as it is configured, even past its next update: going without it
  // would let the revoked back in, and refusing everyone would turn a late renewal into an outage.
  [[nodiscard]] bool revoked(X509* certificate) const {
    return std::ranges::any_of(crls, [certificate](const Crl& crl) {
      X509_REVOKED* entry = nullptr;
      return X509_CRL_get0_by_cert(crl.get(), &entry, certificate) == 1;
    });
  }

  Owned<X509_STORE, X509_STORE_free> store{X509_STORE_new()};
  std::vector<Crl> crls;
};

TlsContext::TlsContext() : authorities_(std::make_unique<Authorities>()) {}
TlsContext::~TlsContext() = default;

Result<std::shared_ptr<const TlsContext>> TlsContext::load(const TlsFiles& files) {
  auto tls = std::make_shared<TlsContext>();
  PUDICA_TRY(tls->load_own(files));
  PUDICA_TRY(tls->load_authorities(files));
  return tls;
}

Result<> TlsContext::load_own(const TlsFiles& files) {
  const std::vector<Certificate> chain = PUDICA_TRY(read_certificates(files.certificate));
  const std::string text = PUDICA_TRY(read_pem(files.key));
  const Pkey key(PEM_read_bio_PrivateKey(reader_of(text).get(), nullptr, no_password, nullptr));
  if (!key) return bad_file(files.key, "this is no unencrypted PEM key; `openssl pkey` makes one");
  if (X509_check_private_key(chain[0].get(), key.get()) != 1) {
    return bad_file(files.key, cat("this is not the key of ", files.certificate));
  }
  if (const std::optional<std::string> why = try_serving(chain, key)) {
    return bad_file(files.certificate,
                    cat("TLS cannot be served with this (", *why,
                        "); use P-256, or RSA of 2048 bits or more, and SHA-256"));
  }
  certificate_chain = to_pem(chain);
  private_key = written_by([&key](BIO* out) {
    PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
  for (const Certificate& certificate : chain) expiries.push_back(expiry("server", certificate));
  return {};
}

Result<> TlsContext::load_authorities(const TlsFiles& files) {
  const std::vector<Certificate> cas = PUDICA_TRY(read_certificates(files.client_ca));
  if (std::ranges::none_of(cas,
                           [](const auto& ca) { return X509_self_signed(ca.get(), 0) == 1; })) {
    return bad_file(files.client_ca, "there is no root certificate here; add the self-signed one");
  }
  for (const Certificate& ca : cas) {
    X509_STORE_add_cert(authorities_->store.get(), ca.get());
    expiries.push_back(expiry("client_ca", ca));
  }
  client_cas = to_pem(cas);
  if (files.crl.empty()) return {};

  authorities_->crls = parse_all<Crl>(PUDICA_TRY(read_pem(files.crl)), PEM_read_bio_X509_CRL);
  if (authorities_->crls.empty()) {
    return bad_file(files.crl, "this holds no whole PEM CRLs; `openssl crl` converts DER");
  }
  for (const Crl& crl : authorities_->crls) {
    const auto signed_it = [&crl](const Certificate& ca) {
      return X509_CRL_verify(crl.get(), X509_get0_pubkey(ca.get())) == 1;
    };
    if (std::ranges::none_of(cas, signed_it)) {
      return bad_file(files.crl, cat("no certificate in ", files.client_ca, " signed this CRL"));
    }
    if (const ASN1_TIME* end = X509_CRL_get0_nextUpdate(crl.get())) {
      expiries.push_back(expiry("crl", X509_CRL_get_issuer(crl.get()), end));
    }
  }
  ERR_clear_error();
  return {};
}

Identity TlsContext::verify(std::string_view certificate, std::string_view intermediates) const {
  const auto sent = parse_all<Certificate>(cat(certificate, intermediates), PEM_read_bio_X509);
  if (certificate.empty() || sent.empty()) return {.flaw = untrusted("there is none")};
  Identity identity{.names = names_in(sent[0].get()), .serial = serial_of(sent[0].get())};

  const Owned<STACK_OF(X509), free_list> others(sk_X509_new_null());
  for (const Certificate& each : sent) sk_X509_push(others.get(), each.get());
  const Owned<X509_STORE_CTX, X509_STORE_CTX_free> context(X509_STORE_CTX_new());
  const bool valid = X509_STORE_CTX_init(context.get(), authorities_->store.get(), sent[0].get(),
                                         others.get()) == 1 &&
                     X509_STORE_CTX_set_purpose(context.get(), X509_PURPOSE_SSL_CLIENT) == 1 &&
                     X509_verify_cert(context.get()) == 1;
  ERR_clear_error();
  if (!valid) {
    const int cause = X509_STORE_CTX_get_error(context.get());
    identity.flaw = cause == X509_V_ERR_CERT_HAS_EXPIRED
                        ? certificate_expired()
                        : untrusted(X509_verify_cert_error_string(cause));
    return identity;
  }
  if (identity.names.empty()) identity.flaw = untrusted("it has no URI or DNS alternative name");

  const auto* chain = X509_STORE_CTX_get0_chain(context.get());
  for (int i = 0; i < sk_X509_num(chain); ++i) {
    X509* link = sk_X509_value(chain, i);
    identity.not_after = std::min(identity.not_after, seconds_of(X509_get0_notAfter(link)));
    if (!authorities_->revoked(link)) continue;
    identity.flaw = Error{Category::kUnauthenticated, "CERTIFICATE_REVOKED",
                          "the client's certificate, or its issuer's, is revoked; get a new one"};
  }
  return identity;
}

}  // namespace pudica::policy
