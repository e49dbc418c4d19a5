#include "cli/ca/x509.h"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "shared/base/text.h"

namespace pudica::cli::ca {
namespace {

using Extension = Owned<X509_EXTENSION, X509_EXTENSION_free>;
using Integer = Owned<ASN1_INTEGER, ASN1_INTEGER_free>;
using Time = Owned<ASN1_TIME, ASN1_TIME_free>;

constexpr int64_t kClockSkewSeconds = 3600;
constexpr int kSerialBits = 127;

Error bad_name(std::string_view name, std::string_view wanted) {
  return {Category::kInvalidArgument, "INVALID_ARGUMENT", cat(quote(name), " is not ", wanted)};
}

bool is_dns_name(std::string_view name) {
  if (name.starts_with("*.")) name.remove_prefix(2);
  const auto is_label = [](const std::string& label) {
    return !label.empty() && label.size() <= 63 && std::ranges::all_of(label, [](uint8_t letter) {
      return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
    });
  };
  return name.size() <= 253 && std::ranges::all_of(split(name, '.'), is_label);
}

bool is_uri(std::string_view uri) {
  const size_t colon = uri.find(':');
  return colon != std::string_view::npos && colon > 0 && colon + 1 < uri.size() &&
         uri.size() <= 2048 &&
         std::ranges::all_of(uri, [](char letter) { return letter > ' ' && letter <= '~'; });
}

Result<Certificate> begin_certificate(const std::string& common_name, EVP_PKEY* key, int days) {
  Certificate certificate = PUDICA_TRY(blank_certificate(key, days));
  X509* const made = certificate.get();
  if (!is_printable(common_name) ||
      X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_UTF8,
                                 byte_data(common_name), static_cast<int>(common_name.size()), -1,
                                 0) != 1) {
    return bad_name(common_name, "a name of 1 to 64 characters");
  }
  return certificate;
}

std::string text_of(const ASN1_STRING* string) {
  return std::string(as_view(ASN1_STRING_get0_data(string), ASN1_STRING_length(string)));
}

std::string address_text(const std::string& bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (bytes.size() != 4 && bytes.size() != 16) return "";
  inet_ntop(bytes.size() == 4 ? AF_INET : AF_INET6, bytes.data(), text.data(), text.size());
  return text.data();
}

bool add_revocation(X509_CRL* list, X509* certificate, ASN1_TIME* now) {
  Owned<X509_REVOKED, X509_REVOKED_free> entry(X509_REVOKED_new());
  return entry &&
         X509_REVOKED_set_serialNumber(entry.get(), X509_get_serialNumber(certificate)) == 1 &&
         X509_REVOKED_set_revocationDate(entry.get(), now) == 1 &&
         X509_CRL_add0_revoked(list, entry.release()) == 1;
}

}  // namespace

std::vector<std::string> names_of(const Holder& holder) {
  std::vector<std::string> names;
  names.reserve(holder.uris.size() + holder.dns_names.size() + holder.addresses.size());
  for (const std::string& uri : holder.uris) names.push_back("uri:" + uri);
  for (const std::string& name : holder.dns_names) names.push_back("dns:" + name);
  for (const std::string& address : holder.addresses) names.push_back("ip:" + address);
  return names;
}

// One by one, because OpenSSL's text form would take a comma in a name for the start of another.
Result<GeneralNames> alternative_names(const Holder& holder) {
  GeneralNames names(GENERAL_NAMES_new());
  const auto add = [&](int type, const std::string& text) {
    GENERAL_NAME* name = a2i_GENERAL_NAME(nullptr, nullptr, nullptr, type, text.c_str(), 0);
    return name != nullptr && sk_GENERAL_NAME_push(names.get(), name) > 0;
  };
  for (const std::string& uri : holder.uris) {
    if (!is_uri(uri) || !add(GEN_URI, uri)) return bad_name(uri, "a URI like spiffe://example/web");
  }
  for (const std::string& name : holder.dns_names) {
    if (!is_dns_name(name) || !add(GEN_DNS, name)) return bad_name(name, "a DNS name in ASCII");
  }
  for (const std::string& address : holder.addresses) {
    if (!add(GEN_IPADD, address)) return bad_name(address, "an IP address");
  }
  return names;
}

bool add_extension(X509* certificate, X509* issuer, int nid, const char* value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  const Extension extension(X509V3_EXT_conf_nid(nullptr, &context, nid, value));
  return extension && X509_add_ext(certificate, extension.get(), -1) == 1;
}

Result<Certificate> blank_certificate(EVP_PKEY* key, int days) {
  Certificate certificate(X509_new());
  X509* const made = certificate.get();
  const Bignum serial(BN_new());
  PUDICA_TRY(check_openssl(
      made != nullptr && serial && X509_set_version(made, X509_VERSION_3) == 1 &&
          BN_rand(serial.get(), kSerialBits, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) == 1 &&
          BN_to_ASN1_INTEGER(serial.get(), X509_get_serialNumber(made)) != nullptr &&
          X509_gmtime_adj(X509_getm_notBefore(made), -kClockSkewSeconds) != nullptr &&
          X509_time_adj_ex(X509_getm_notAfter(made), days, 0, nullptr) != nullptr &&
          X509_set_pubkey(made, key) == 1 &&
          add_extension(made, made, NID_subject_key_identifier, "hash"),
      "make a certificate"));
  return certificate;
}

Result<Issuer> make_issuer(const std::string& common_name, int days, SigningKey key) {
  Certificate certificate = PUDICA_TRY(begin_certificate(common_name, key.get(), days));
  X509* const made = certificate.get();
  PUDICA_TRY(check_openssl(
      X509_set_issuer_name(made, X509_get_subject_name(made)) == 1 &&
          add_extension(made, made, NID_basic_constraints, "critical,CA:TRUE,pathlen:0") &&
          add_extension(made, made, NID_key_usage, "critical,keyCertSign,cRLSign"),
      "make the CA's certificate"));
  certificate = PUDICA_TRY(key.sign(made));
  return Issuer{std::move(certificate), std::move(key)};
}

Result<Certificate> make_certificate(const Issuer& issuer, const Holder& holder, EVP_PKEY* key,
                                     int days) {
  const GeneralNames names = PUDICA_TRY(alternative_names(holder));
  const Certificate certificate = PUDICA_TRY(begin_certificate(holder.common_name, key, days));
  X509* const made = certificate.get();
  X509* const above = issuer.certificate.get();
  PUDICA_TRY(check_openssl(
      (expiry_of(made) <= expiry_of(above) ||
       X509_set1_notAfter(made, X509_get0_notAfter(above)) == 1) &&
          X509_set_issuer_name(made, X509_get_subject_name(above)) == 1 &&
          add_extension(made, above, NID_authority_key_identifier, "keyid:always") &&
          add_extension(made, above, NID_basic_constraints, "critical,CA:FALSE") &&
          add_extension(made, above, NID_key_usage, "critical,digitalSignature") &&
          add_extension(made, above, NID_ext_key_usage,
                        holder.server ? "serverAuth" : "clientAuth") &&
          X509_add1_ext_i2d(made, NID_subject_alt_name, names.get(), 0, X509V3_ADD_DEFAULT) == 1,
      "make a certificate"));
  return issuer.key.sign(made);
}

Result<RevocationList> make_revocation_list(const Issuer& issuer, X509_CRL* previous,
                                            std::span<X509* const> revoked) {
  X509* const above = issuer.certificate.get();
  const RevocationList list = PUDICA_TRY(issuer.key.blank_list());
  const Time now(X509_gmtime_adj(nullptr, 0));
  const Time valid_from(X509_gmtime_adj(nullptr, -kClockSkewSeconds));
  bool ok = now && valid_from;

  STACK_OF(X509_REVOKED)* kept = previous != nullptr ? X509_CRL_get_REVOKED(previous) : nullptr;
  const int kept_count = std::max(0, sk_X509_REVOKED_num(kept));
  for (int i = 0; ok && i < kept_count; ++i) {
    X509_REVOKED* copy = X509_REVOKED_dup(sk_X509_REVOKED_value(kept, i));
    ok = copy != nullptr && X509_CRL_add0_revoked(list.get(), copy) == 1;
  }
  for (X509* certificate : revoked) ok = ok && add_revocation(list.get(), certificate, now.get());

  // Entries are never dropped, so their count serves as the list's rising number.
  const Integer number(ASN1_INTEGER_new());
  X509V3_CTX context{};
  X509V3_set_ctx(&context, above, nullptr, nullptr, list.get(), 0);
  const Extension key_id(
      X509V3_EXT_conf_nid(nullptr, &context, NID_authority_key_identifier, "keyid:always"));
  PUDICA_TRY(check_openssl(
      ok && number && key_id &&
          X509_CRL_set_issuer_name(list.get(), X509_get_subject_name(above)) == 1 &&
          X509_CRL_set1_lastUpdate(list.get(), valid_from.get()) == 1 &&
          X509_CRL_set1_nextUpdate(list.get(), X509_get0_notAfter(above)) == 1 &&
          ASN1_INTEGER_set_uint64(number.get(), 1 + kept_count + revoked.size()) == 1 &&
          X509_CRL_add1_ext_i2d(list.get(), NID_crl_number, number.get(), 0, 0) == 1 &&
          X509_CRL_add_ext(list.get(), key_id.get(), -1) == 1 && X509_CRL_sort(list.get()) == 1,
      "make a revocation list"));
  return issuer.key.sign(list.get());
}

bool is_revoked(X509_CRL* list, X509* certificate) {
  return X509_CRL_get0_by_cert(list, nullptr, certificate) == 1;
}

Holder holder_of(X509* certificate) {
  Holder holder{.server = (X509_get_extended_key_usage(certificate) & XKU_SSL_SERVER) != 0};
  const X509_NAME* subject = X509_get_subject_name(certificate);
  if (const int at = X509_NAME_get_index_by_NID(subject, NID_commonName, -1); at >= 0) {
    holder.common_name = text_of(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, at)));
  }
  const GeneralNames names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    int type = 0;
    const auto* value = static_cast<const ASN1_STRING*>(
        GENERAL_NAME_get0_value(sk_GENERAL_NAME_value(names.get(), i), &type));
    if (type == GEN_URI) holder.uris.push_back(text_of(value));
    if (type == GEN_DNS) holder.dns_names.push_back(text_of(value));
    if (type == GEN_IPADD) holder.addresses.push_back(address_text(text_of(value)));
  }
  return holder;
}

int64_t expiry_of(const X509* certificate) {
  std::tm fields{};
  return ASN1_TIME_to_tm(X509_get0_notAfter(certificate), &fields) == 1 ? timegm(&fields) : 0;
}

}  // namespace pudica::cli::ca
