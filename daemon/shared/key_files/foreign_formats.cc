#include "shared/key_files/foreign_formats.h"

#include <algorithm>
#include <array>
#include <span>

#include "shared/base/openssl.h"
#include "shared/base/text.h"
#include "shared/key_files/pem.h"

namespace pudica {
namespace {

constexpr std::string_view kCertificate =
    "it holds a certificate but no private key; give the key file that belongs to it";
constexpr std::string_view kPublicKey =
    "it is a public key, not a private key; give the private key file that belongs to it";
constexpr std::string_view kRequest =
    "it is a certificate request, not a private key; give the key file that it was made with";
constexpr std::string_view kJavaKeyStore =
    "it is a Java key store; convert it with `keytool -importkeystore -srckeystore FILE -srcalias "
    "ALIAS -destkeystore key.p12 -deststoretype pkcs12`";

struct Sign {
  std::string_view mark;
  std::string_view explanation;
};

// The first that a file contains decides.
constexpr std::array kKeyFormatSigns{
    Sign{"PuTTY-User-Key-File",
         "it is a PuTTY key; convert it with `puttygen FILE -O private-openssh -o key.pem`"},
    Sign{"BEGIN PGP PRIVATE KEY",
         "it is an OpenPGP key; convert it to PKCS#12 with gpgsm's `--export-secret-key-p12`"},
    Sign{"\"kty\"", "it is a JSON Web Key; convert it to PEM with your JOSE library"},
    Sign{"<RSAKeyValue>",
         "it is a .NET XML key; convert it with RSA.FromXmlString and ExportPkcs8PrivateKeyPem"},
    Sign{"Private-key-format:",
         "it is a DNSSEC key in BIND's .private format; convert it to PEM with Knot's `keymgr ZONE "
         "import-bind FILE` or, if it is RSA, with `softhsm2-keyconv`"},
};

constexpr std::array kOtherSigns{
    Sign{"PRIVATE KEY-----", "the key is damaged or cut short; get a whole copy"},
    Sign{"CERTIFICATE REQUEST-----", kRequest},
    Sign{"CERTIFICATE-----", kCertificate},
    Sign{"BEGIN PKCS7", kCertificate},
    Sign{"PUBLIC KEY", kPublicKey},
    Sign{"-cert-v01@openssh.com ", kCertificate},
    Sign{"ssh-rsa ", kPublicKey},
    Sign{"ssh-ed25519 ", kPublicKey},
    Sign{"ecdsa-sha2-", kPublicKey},
    Sign{"PARAMETERS-----",
         "it holds parameters but no private key; `openssl ecparam` needs -genkey to make one"},
};

template <typename T>
bool decodes(T* (*d2i)(T**, const unsigned char**, long), void (*release)(T*),
             std::string_view der) {
  const uint8_t* cursor = byte_data(der);
  T* object = d2i(nullptr, &cursor, static_cast<int>(der.size()));
  release(object);
  return object != nullptr;
}

bool is_pkcs1_public_key(std::string_view der) {
  const uint8_t* cursor = byte_data(der);
  return Pkey(d2i_PublicKey(EVP_PKEY_RSA, nullptr, &cursor, static_cast<int>(der.size()))) !=
         nullptr;
}

std::string_view first_sign_in(std::string_view text, std::span<const Sign> signs) {
  const auto found = std::ranges::find_if(
      signs, [&](const Sign& sign) { return text.find(sign.mark) != std::string_view::npos; });
  return found != signs.end() ? found->explanation : "";
}

// Empty unless the file is a private key in another program's format.
std::string explain_key_format(std::string_view bytes, std::string_view text) {
  if (bytes.starts_with("\xfe\xed\xfe\xed") || bytes.starts_with("\xce\xce\xce\xce")) {
    return std::string(kJavaKeyStore);
  }
  if (bytes.starts_with("\x1e\xf1\xb5\xb0")) {
    return "it is a Microsoft PVK file; convert it with `openssl rsa -inform PVK -in FILE`";
  }
  const std::string_view known = first_sign_in(text, kKeyFormatSigns);
  if (!known.empty()) return std::string(known);
  for (const PemBlock& block : find_pem_blocks(text)) {
    if (block.label.ends_with(" PRIVATE KEY")) {
      return cat("it is of the kind ", quote(block.label), ", which Pudica does not read; ",
                 "export it as PKCS#8 with the program that made it");
    }
  }
  return {};
}

std::string_view explain_other_file(std::string_view bytes, std::string_view text,
                                    bool has_certificates) {
  if (text.find_first_not_of(" \t\r\n") == std::string_view::npos) {
    return "it is empty; give a private key file";
  }
  if (const std::string_view known = first_sign_in(text, kOtherSigns); !known.empty()) return known;
  if (has_certificates || decodes(d2i_X509, X509_free, bytes)) return kCertificate;
  if (decodes(d2i_X509_REQ, X509_REQ_free, bytes)) return kRequest;
  if (decodes(d2i_X509_PUBKEY, X509_PUBKEY_free, bytes) || is_pkcs1_public_key(bytes)) {
    return kPublicKey;
  }
  return "it is damaged or no private key that Pudica knows; convert it to PKCS#8 with `openssl "
         "pkey`, or give PKCS#1, SEC1 or PKCS#12";
}

}  // namespace

std::string explain_missing_key(std::string_view bytes, std::string_view text,
                                bool has_certificates) {
  const std::string format = explain_key_format(bytes, text);
  return format.empty() ? std::string(explain_other_file(bytes, text, has_certificates)) : format;
}

}  // namespace pudica
