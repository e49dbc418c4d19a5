// An input is a key file. What is taken from it goes through an envelope to the engine.
#include "shared/key_files/key_file.h"

#include <openssl/pem.h>
#include <openssl/pkcs12.h>

#include "module.h"
#include "openssh_samples.h"
#include "samples.h"
#include "shared/envelope/envelope.h"
#include "shared/key_types/table.h"

namespace pudica::fuzz {
namespace {

constexpr const char* kFilePassword = "password";

// It may have been written compressed, or under another algorithm's name.
bool is_same_key(const Pkey& key, const PublicKey& sealed) {
  if (sealed.type->algorithm.scheme == Scheme::kRsa) {
    return sealed.modulus == number_of(key, "n") && sealed.exponent == number_of(key, "e");
  }
  if (sealed.type->algorithm.scheme == Scheme::kEddsa) {
    return sealed.der == to_der(i2d_PUBKEY, key.get());
  }
  return sealed.der.ends_with(number_of(key, "qy"));
}

bool run_key_file(Input input) {
  const EngineKeys& engine = EngineKeys::get();
  static const std::string import_key = [&] {
    reference::Random random(5);
    return engine.master.seal(engine.plain_import_key(), random);
  }();
  int questions = 0;
  const Result<KeyFile> file = parse_key_file(input.rest(), [&] {
    require(++questions == 1, "the password is asked for once");
    return Result<Secret>(Secret::copy_of(kFilePassword));
  });
  if (!succeeded(file)) return false;
  const Result<std::string> envelope =
      write_envelope(file->key.get(), must(public_key_of_record(import_key)).der, nullptr);
  if (!succeeded(envelope)) return false;

  load_module(engine.master);
  const std::optional<std::string> record = run_job({PUDICA_UNWRAP, import_key, *envelope});
  require(record && signs_as(*record, engine.master.open(*record)), "a key that is taken signs");
  require(is_same_key(file->key, must(public_key_of_record(*record))),
          "the record holds the file's key");
  return true;
}

template <typename Write>
std::string written_by(const Write& write) {
  const Owned<BIO, BIO_free> out(BIO_new(BIO_s_mem()));
  require(write(out.get()) == 1, "OpenSSL writes a seed");
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(out.get(), &bytes);
  return std::string(as_view(bytes, size));
}

// With one round of key derivation, or in the clear and without a MAC.
std::string pkcs12_of(const Pkey& key, X509* certificate, bool encrypted) {
  const int cipher = encrypted ? NID_aes_128_cbc : -1;
  const Owned<PKCS12, PKCS12_free> bundle(PKCS12_create(kFilePassword, "name", key.get(),
                                                        certificate, nullptr, cipher, cipher, 1,
                                                        encrypted ? 1 : -1, 0));
  return to_der(i2d_PKCS12, bundle.get());
}

Seeds key_file_seeds() {
  const Samples& samples = Samples::get();
  EVP_PKEY* ec = samples.ec.get();
  const auto traditional = [&](const EVP_CIPHER* cipher) {
    return written_by([&](BIO* out) {
      return PEM_write_bio_PrivateKey_traditional(out, ec, cipher, nullptr, 0, nullptr,
                                                  const_cast<char*>(kFilePassword));
    });
  };
  const std::string pem = traditional(nullptr);
  const std::string with_chain = written_by([&](BIO* out) {
    return PEM_write_bio_PrivateKey(out, samples.rsa.get(), nullptr, nullptr, 0, nullptr, nullptr) &
           PEM_write_bio_X509(out, samples.leaf.get()) &
           PEM_write_bio_X509(out, samples.authority.get());
  });
  const Owned<PKCS8_PRIV_KEY_INFO, PKCS8_PRIV_KEY_INFO_free> pkcs8(EVP_PKEY2PKCS8(ec));
  const Owned<X509_SIG, X509_SIG_free> encrypted(
      PKCS8_encrypt(-1, EVP_aes_128_cbc(), kFilePassword, -1, nullptr, 0, 1, pkcs8.get()));
  std::string utf16 = "\xff\xfe";
  for (const char letter : pem) utf16 += {letter, 0};
  const std::vector<std::string> lines = split(pem, '\n');

  Seeds seeds{pem,
              utf16,
              cat("{\"key\": \"", join(lines, "\\n"), "\"}"),
              join({lines.begin() + 1, lines.end() - 2}, ""),
              traditional(EVP_aes_128_cbc()),
              with_chain,
              to_der(i2d_PrivateKey, samples.rsa.get()),
              to_der(i2d_PrivateKey, must(generate_key("p384")).get()),
              to_der(i2d_PKCS8_PRIV_KEY_INFO, pkcs8.get()),
              to_der(i2d_X509_SIG, encrypted.get()),
              pkcs12_of(samples.ec, samples.authority.get(), false),
              pkcs12_of(samples.ec, samples.authority.get(), true)};
  std::ranges::move(openssh_key_files(kFilePassword), std::back_inserter(seeds));
  return seeds;
}

}  // namespace

Target key_file_target() { return {key_file_seeds, run_key_file}; }

}  // namespace pudica::fuzz
