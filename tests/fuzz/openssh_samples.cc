#include "openssh_samples.h"

#include "samples.h"
#include "shared/key_files/bcrypt_pbkdf.h"
#include "shared/key_files/openssh_key.h"

namespace pudica::fuzz {
namespace {

std::string blob_of(const Pkey& key) {
  return must(ssh::public_key_blob(to_der(i2d_PUBKEY, key.get())));
}

// With its tag, if the cipher has one.
std::string encrypted_part(const ssh::Cipher& cipher, const Secret& key, std::string plain) {
  const EVP_CIPHER* algorithm = EVP_get_cipherbyname(cipher.openssl_name);
  const CipherContext context(EVP_CIPHER_CTX_new());
  std::string tag(cipher.tag_size, '\0');
  int size = static_cast<int>(plain.size());
  uint8_t* bytes = writable_data(plain);
  require(EVP_EncryptInit(context.get(), algorithm, key.data(),
                          key.data() + EVP_CIPHER_get_key_length(algorithm)) == 1 &&
              EVP_EncryptUpdate(context.get(), bytes, &size, bytes, size) == 1 &&
              EVP_EncryptFinal(context.get(), bytes + size, &size) == 1 &&
              (tag.empty() || EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_AEAD_GET_TAG,
                                                  static_cast<int>(tag.size()), tag.data()) == 1),
          "OpenSSL encrypts a seed");
  return ssh::string(plain) + tag;
}

std::string openssh_file(const Pkey& key, std::string_view fields,
                         std::string_view cipher_name = "none", std::string_view password = "") {
  std::string plain = cat("samesame", fields, ssh::string("comment"));
  for (char padding = 1; plain.size() % 16 != 0; ++padding) plain += padding;
  const std::string start = cat(ssh::PrivateKeyFile::kMagic, ssh::string(cipher_name));
  const std::string public_part = ssh::uint32(1) + ssh::string(blob_of(key));
  const ssh::Cipher* cipher = ssh::cipher_named(cipher_name);
  if (cipher == nullptr) {
    return cat(start, ssh::string("none"), ssh::string(""), public_part, ssh::string(plain));
  }
  const Secret secret = must(bcrypt_pbkdf(password, "salt", 1, cipher->key_size));
  return cat(start, ssh::string("bcrypt"), ssh::string(ssh::string("salt") + ssh::uint32(1)),
             public_part, encrypted_part(*cipher, secret, plain));
}

}  // namespace

Seeds openssh_key_files(std::string_view password) {
  const Samples& samples = Samples::get();
  std::string rsa = ssh::string("ssh-rsa");
  for (const char* name : {"n", "e", "d", "rsa-coefficient1", "rsa-factor1", "rsa-factor2"}) {
    rsa += ssh::mpint(number_of(samples.rsa, name));
  }
  const std::string ecdsa = blob_of(samples.ec) + ssh::mpint(number_of(samples.ec, "priv"));
  const std::string seed(32, 's');
  const Pkey edwards(
      EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, byte_data(seed), seed.size()));
  const std::string blob = blob_of(edwards);
  const std::string eddsa = blob + ssh::string(seed + blob.substr(blob.size() - seed.size()));
  return {openssh_file(samples.rsa, rsa), openssh_file(samples.ec, ecdsa),
          openssh_file(edwards, eddsa), openssh_file(edwards, eddsa, "aes128-ctr", password),
          openssh_file(samples.ec, ecdsa, "aes128-gcm@openssh.com", password)};
}

}  // namespace pudica::fuzz
