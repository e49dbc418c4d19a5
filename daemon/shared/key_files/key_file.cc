#include "shared/key_files/key_file.h"

#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <openssl/provider.h>

#include <algorithm>
#include <optional>

#include "shared/base/text.h"
#include "shared/key_files/chain.h"
#include "shared/key_files/file_errors.h"
#include "shared/key_files/foreign_formats.h"
#include "shared/key_files/key_info.h"
#include "shared/key_files/openssh_key.h"
#include "shared/key_files/pem.h"
#include "shared/key_types/matching.h"
#include "shared/secrets/input.h"

namespace pudica {
namespace {

void free_safes(STACK_OF(PKCS7) * safes) { sk_PKCS7_pop_free(safes, PKCS7_free); }
void free_bags(STACK_OF(PKCS12_SAFEBAG) * bags) {
  sk_PKCS12_SAFEBAG_pop_free(bags, PKCS12_SAFEBAG_free);
}
using Bags = Owned<STACK_OF(PKCS12_SAFEBAG), free_bags>;

template <typename T>
T* decode(T* (*d2i)(T**, const unsigned char**, long), std::string_view der) {
  const uint8_t* cursor = byte_data(der);
  return d2i(nullptr, &cursor, static_cast<int>(der.size()));
}

Error missing_cipher() {
  return bad_key_file(
      "the key is encrypted with a cipher that this OpenSSL lacks; re-encrypt it where it was "
      "made, with `openssl pkey -aes256`");
}

// For a decryption that has just failed.
Error decryption_error(const Secret& password) {
  while (const auto code = ERR_get_error()) {
    if (ERR_GET_REASON(code) == ERR_R_UNSUPPORTED) return missing_cipher();
  }
  return {Category::kInvalidArgument, "WRONG_PASSWORD",
          cat("wrong password for the key file; ", advice_on_wrong_password(password.view()))};
}

// Gathers the private key and the certificates of one file.
class Collector {
 public:
  explicit Collector(const PasswordSource& source) : source_(source) {}

  // Whether `der` was a private key in any container.
  Result<bool> take_der(std::string_view der) {
    if (der.starts_with(ssh::PrivateKeyFile::kMagic)) {
      PUDICA_TRY(take_openssh(der));
    } else if (const Owned<PKCS12, PKCS12_free> bundle{decode(d2i_PKCS12, der)}) {
      PUDICA_TRY(take_pkcs12(bundle.get()));
    } else if (const Owned<X509_SIG, X509_SIG_free> encrypted{decode(d2i_X509_SIG, der)}) {
      PUDICA_TRY(take_encrypted(encrypted.get()));
    } else if (Pkey key{decode(d2i_AutoPrivateKey, der)}; key && has_private_half(key)) {
      PUDICA_TRY(take_key(std::move(key)));
    } else if (const KeyInfo info = parse_key_info(der)) {
      PUDICA_TRY(take_key_info(info.get()));
    } else if (std::optional<Error> foreign = foreign_type_of_sec1(der)) {
      return *std::move(foreign);
    } else {
      return false;
    }
    return true;
  }

  Result<> take_pem(const PemBlock& block) {
    const bool is_certificate = block.label.ends_with("CERTIFICATE");
    if (!is_certificate && !holds_private_key(block.label)) return {};
    std::optional<Secret> der = decode_base64(block.base64);
    if (is_certificate) {
      if (der) take_certificate(Certificate(decode(d2i_X509, der->view())));
      return {};
    }
    if (!der || !block.complete) return damaged_key();
    const bool encrypted = !block.dek_info.empty();
    if (encrypted) PUDICA_TRY(decrypt_pem(block.dek_info, *der));
    if (PUDICA_TRY(take_der(der->view()))) return {};
    ERR_clear_error();
    return encrypted ? decryption_error(*password_) : damaged_key();
  }

  [[nodiscard]] bool has_key() const { return key_ != nullptr; }
  [[nodiscard]] bool has_certificates() const { return !certificates_.empty(); }

  KeyFile finish() {
    std::vector<X509*> pool(certificates_.size());
    std::ranges::transform(certificates_, pool.begin(), &Certificate::get);
    KeyFile file{std::move(key_), {}};
    for (const X509* link : find_chain(pool, file.key.get())) {
      file.chain.push_back(to_der(i2d_X509, link));
    }
    return file;
  }

 private:
  static bool holds_private_key(std::string_view label) {
    return label == "PKCS12" || label == "PRIVATE KEY" || label == "ENCRYPTED PRIVATE KEY" ||
           label == "RSA PRIVATE KEY" || label == "RSA-PSS PRIVATE KEY" ||
           label == "EC PRIVATE KEY" || label == "DSA PRIVATE KEY" ||
           label == "OPENSSH PRIVATE KEY";
  }

  // OpenSSL's decoder also takes public keys and bare parameters.
  static bool has_private_half(const Pkey& key) {
    return EVP_PKEY_get_base_id(key.get()) != EVP_PKEY_NONE && KeyInfo(EVP_PKEY2PKCS8(key.get()));
  }

  void take_certificate(Certificate certificate) {
    if (certificate) certificates_.push_back(std::move(certificate));
  }

  Result<> take_key(Pkey key) {
    if (key_ && !same_public_key(key_.get(), key.get())) return several_keys();
    key_ = std::move(key);
    return {};
  }

  Result<> take_key_info(const PKCS8_PRIV_KEY_INFO* info) {
    if (Pkey key{EVP_PKCS82PKEY(info)}) return take_key(std::move(key));
    return foreign_type_of_key_info(info).value_or(damaged_key());
  }

  Result<> take_openssh(std::string_view bytes) {
    const ssh::PrivateKeyFile file = PUDICA_TRY(ssh::PrivateKeyFile::parse(bytes));
    // Each copy of a key would cost its rounds again.
    if (file.public_key() == openssh_public_key_) return {};
    openssh_public_key_ = file.public_key();
    if (file.encrypted() && !password_) password_ = PUDICA_TRY(source_());
    ERR_clear_error();
    Pkey key = PUDICA_TRY(file.open(password_ ? password_->view() : ""));
    return key ? take_key(std::move(key)) : decryption_error(*password_);
  }

  // Tries the empty password, in both of its forms, before it asks for one.
  template <typename Attempt>
  Result<> unlock(Attempt attempt) {
    if (!password_) {
      if (attempt("", 0) || attempt(nullptr, 0)) return {};
      password_ = PUDICA_TRY(source_());
    }
    ERR_clear_error();
    const std::string_view password = password_->view();
    if (attempt(password.empty() ? "" : password.data(), static_cast<int>(password.size()))) {
      return {};
    }
    return decryption_error(*password_);
  }

  Result<> take_encrypted(const X509_SIG* encrypted) {
    const X509_ALGOR* cipher = nullptr;
    const ASN1_OCTET_STRING* box = nullptr;
    X509_SIG_get0(encrypted, &cipher, &box);
    KeyInfo info;
    PUDICA_TRY(unlock([&](const char* password, int size) {
      uint8_t* plain = nullptr;
      int plain_size = 0;
      if (PKCS12_pbe_crypt(cipher, password, size, ASN1_STRING_get0_data(box),
                           ASN1_STRING_length(box), &plain, &plain_size, 0) == nullptr) {
        return false;
      }
      info = parse_key_info(as_view(plain, plain_size));
      OPENSSL_clear_free(plain, plain_size);
      return info != nullptr;
    }));
    return take_key_info(info.get());
  }

  Result<> decrypt_pem(std::string_view dek_info, Secret& der) {
    std::string headers = cat("Proc-Type: 4,ENCRYPTED\nDEK-Info: ", dek_info, "\n");
    EVP_CIPHER_INFO cipher{};
    if (PEM_get_EVP_CIPHER_INFO(headers.data(), &cipher) != 1) return missing_cipher();
    if (!password_) password_ = PUDICA_TRY(source_());
    const auto supply = [](char* out, int room, int, void* secret) {
      return static_cast<int>(static_cast<Secret*>(secret)->view().copy(out, room));
    };
    ERR_clear_error();
    auto size = static_cast<int64_t>(der.size());
    if (PEM_do_header(&cipher, der.data(), &size, supply, &*password_) != 1) {
      return decryption_error(*password_);
    }
    der.resize(size);
    return {};
  }

  Result<> take_bag(const PKCS12_SAFEBAG* bag) {
    switch (PKCS12_SAFEBAG_get_nid(bag)) {
      case NID_keyBag:
        return take_key_info(PKCS12_SAFEBAG_get0_p8inf(bag));
      case NID_pkcs8ShroudedKeyBag:
        return take_encrypted(PKCS12_SAFEBAG_get0_pkcs8(bag));
      default:
        take_certificate(Certificate(PKCS12_SAFEBAG_get1_cert(bag)));
        return {};
    }
  }

  // PKCS12_parse would take the first of several keys without a word.
  Result<> take_pkcs12(PKCS12* bundle) {
    if (PKCS12_mac_present(bundle) == 1) {
      PUDICA_TRY(unlock([&](const char* password, int size) {
        return PKCS12_verify_mac(bundle, password, size) == 1;
      }));
    }
    const Owned<STACK_OF(PKCS7), free_safes> safes(PKCS12_unpack_authsafes(bundle));
    if (!safes) return damaged_key();
    for (int i = 0; i < sk_PKCS7_num(safes.get()); ++i) {
      PKCS7* safe = sk_PKCS7_value(safes.get(), i);
      Bags bags;
      if (PKCS7_type_is_encrypted(safe)) {
        PUDICA_TRY(unlock([&](const char* password, int size) {
          bags.reset(PKCS12_unpack_p7encdata(safe, password, size));
          return bags != nullptr;
        }));
      } else {
        bags.reset(PKCS12_unpack_p7data(safe));
      }
      for (int j = 0; j < sk_PKCS12_SAFEBAG_num(bags.get()); ++j) {
        PUDICA_TRY(take_bag(sk_PKCS12_SAFEBAG_value(bags.get(), j)));
      }
    }
    return {};
  }

  const PasswordSource& source_;
  std::optional<Secret> password_;
  Pkey key_;
  std::string openssh_public_key_;
  std::vector<Certificate> certificates_;
};

// Old PKCS#12 and PEM files use RC2, RC4 and DES. Without the provider only those fail.
void load_old_ciphers() {
  // Its PBKDF1 finds digests only in providers that are active by now, and asking activates them.
  OSSL_PROVIDER_available(nullptr, "default");
  static const Owned<OSSL_PROVIDER, OSSL_PROVIDER_unload> legacy(
      OSSL_PROVIDER_try_load(nullptr, "legacy", 1));
}

}  // namespace

Result<KeyFile> parse_key_file(std::string_view bytes, const PasswordSource& password) {
  load_old_ciphers();
  Collector collector(password);
  const Secret text = as_utf8(bytes);
  // A whole file in base64, as Kubernetes and CI services keep them, may be PEM itself.
  const std::optional<Secret> bare = decode_base64(text.view());
  const std::vector<PemBlock> blocks = find_pem_blocks(bare ? bare->view() : text.view());

  if (!PUDICA_TRY(collector.take_der(bytes))) {
    for (const PemBlock& block : blocks) PUDICA_TRY(collector.take_pem(block));
    if (bare) PUDICA_TRY(collector.take_der(bare->view()));
  }
  if (collector.has_key()) return collector.finish();
  return bad_key_file(explain_missing_key(bytes, text.view(), collector.has_certificates()));
}

}  // namespace pudica
