// An input picks an object of a SoftHSM2 token, and edits it and the token's own file.
#include <nss/pkcs11t.h>

#include "cli/softhsm/contents.h"
#include "fuzz.h"
#include "samples.h"
#include "shared/key_types/matching.h"
#include "shared/key_types/table.h"

namespace pudica::fuzz {
namespace {

namespace softhsm = cli::softhsm;

enum TokenSite : uint8_t { kHsmValue, kHsmBox, kHsmObject, kHsmKey, kHsmToken, kHsmSites };
enum class TokenSample : uint8_t { kRsaKey, kEcKey, kEdwardsKey, kCertificate, kPublicKey, kCount };

constexpr std::string_view kTokenPin = "1234";
constexpr std::string_view kTokenKey = "thirty-two bytes of a token key.";
constexpr std::string_view kObjectLabel = "web";

std::string token_number(uint64_t number) { return bytes_of(__builtin_bswap64(number)); }

std::string token_box(std::string_view key, std::string_view plain) {
  const std::string iv(16, 'i');
  const CipherContext context(EVP_CIPHER_CTX_new());
  std::string box(plain.size() + iv.size(), '\0');
  int body = 0;
  int tail = 0;
  require(EVP_EncryptInit(context.get(), EVP_aes_256_cbc(), byte_data(key), byte_data(iv)) == 1 &&
              EVP_EncryptUpdate(context.get(), writable_data(box), &body, byte_data(plain),
                                static_cast<int>(plain.size())) == 1 &&
              EVP_EncryptFinal(context.get(), writable_data(box) + body, &tail) == 1,
          "OpenSSL encrypts");
  return iv + box.substr(0, body + tail);
}

struct ObjectWriter {
  void add(uint64_t type, uint64_t kind, std::string_view value) {
    file += cat(token_number(type), token_number(kind), value);
  }
  void flag(uint64_t type, bool value) { add(type, 1, bytes_of(value)); }
  void number(uint64_t type, uint64_t value) { add(type, 2, token_number(value)); }
  void bytes(uint64_t type, std::string_view plain) {
    std::string value = spoil(kHsmValue, std::string(plain));
    if (is_private) value = spoil(kHsmBox, token_box(kTokenKey, value));
    add(type, 3, token_number(value.size()) + value);
  }

  Spoiler& spoil;
  bool is_private = false;
  std::string file = token_number(1);
};

std::string token_file(Spoiler& spoil) {
  const std::string salt(8, '\0');
  static const std::string pin_key = [&] {
    std::string digest = cat(salt, kTokenPin);
    for (int i = 0; i < 1500; ++i) digest = sha256(digest);
    return digest;
  }();
  const std::string locked = salt + token_box(pin_key, spoil(kHsmKey, cat("RJR", kTokenKey)));
  ObjectWriter token{spoil};
  token.add(0x8000534d, 3, token_number(locked.size()) + locked);
  return spoil(kHsmToken, token.file);
}

void add_private_key(ObjectWriter& object, uint64_t key_type) {
  const Samples& samples = Samples::get();
  object.number(CKA_CLASS, CKO_PRIVATE_KEY);
  object.number(CKA_KEY_TYPE, key_type);
  for (const uint64_t type : {CKA_SIGN, CKA_DECRYPT, CKA_ALWAYS_AUTHENTICATE}) {
    object.flag(type, true);
  }
  object.add(CKA_UNWRAP_TEMPLATE, 4, token_number(0));
  object.add(CKA_ALLOWED_MECHANISMS, 5, token_number(1) + token_number(CKM_ECDSA));
  if (key_type != CKK_RSA) {
    const std::string_view p256 = must(key_type_named("p256"))->parameters;
    object.bytes(CKA_EC_PARAMS, key_type == CKK_EC ? p256 : "\023\014edwards25519");
    object.bytes(CKA_VALUE, key_type == CKK_EC ? number_of(samples.ec, "priv") : sha256("seed"));
    return;
  }
  object.bytes(CKA_MODULUS, number_of(samples.rsa, "n"));
  uint64_t type = CKA_PUBLIC_EXPONENT;  // The others follow it.
  for (const char* name : {"e", "d", "rsa-factor1", "rsa-factor2", "rsa-exponent1", "rsa-exponent2",
                           "rsa-coefficient1"}) {
    object.bytes(type++, number_of(samples.rsa, name));
  }
}

std::string object_file(TokenSample sample, bool is_private, Spoiler& spoil) {
  ObjectWriter object{spoil, is_private};
  object.flag(CKA_PRIVATE, is_private);
  object.bytes(CKA_LABEL, kObjectLabel);
  object.bytes(CKA_ID, "\x01");
  if (sample == TokenSample::kCertificate) {
    object.number(CKA_CLASS, CKO_CERTIFICATE);
    object.number(CKA_CERTIFICATE_TYPE, CKC_X_509);
    object.flag(CKA_TRUSTED, false);
    object.bytes(CKA_VALUE, to_der(i2d_X509, Samples::get().leaf.get()));
  } else if (sample == TokenSample::kPublicKey) {
    object.number(CKA_CLASS, CKO_PUBLIC_KEY);
    object.number(CKA_KEY_TYPE, CKK_EC);
    object.bytes(CKA_EC_POINT, "\x04\x41" + point_of(Samples::get().ec));
  } else if (sample == TokenSample::kEdwardsKey) {
    add_private_key(object, CKK_EC_EDWARDS);
  } else {
    add_private_key(object, sample == TokenSample::kRsaKey ? CKK_RSA : CKK_EC);
  }
  return spoil(kHsmObject, object.file);
}

bool run_softhsm(Input input) {
  const auto sample = TokenSample(input.next() % static_cast<uint8_t>(TokenSample::kCount));
  const bool is_private = input.next() % 2 == 1;
  Spoiler spoil(input);
  // On the heap and of their exact size, so that ASan sees a read past the end.
  const auto exactly = [](std::string_view bytes) {
    return std::vector(bytes.begin(), bytes.end());
  };
  const std::vector<char> token_bytes = exactly(token_file(spoil));
  const std::vector<char> object_bytes = exactly(object_file(sample, is_private, spoil));

  const auto token = softhsm::ObjectFile::parse({token_bytes.data(), token_bytes.size()});
  const auto file = softhsm::ObjectFile::parse({object_bytes.data(), object_bytes.size()});
  if (!succeeded(token) || !succeeded(file)) return false;
  const auto token_key = softhsm::TokenKey::unlock(*token, kTokenPin);
  if (!succeeded(token_key)) return false;
  const Result<softhsm::Object> object = softhsm::describe(*file, *token_key);
  if (!succeeded(object)) return false;
  require(spoil.changed_any() || object->label == kObjectLabel, "the label is the object's");
  if (object->object_class != softhsm::ObjectClass::kPrivateKey) return true;

  const Result<Pkey> key = softhsm::private_key_in(*file, *token_key);
  if (!succeeded(key)) return false;
  const std::string mark = softhsm::public_mark_of(key->get());
  if (!succeeded(to_record(key->get(), nullptr))) return false;
  require(!mark.empty(), "a key that is taken has a public half");
  // Nearly any number is a key on a curve, but no edit makes another RSA key.
  require(EVP_PKEY_is_a(key->get(), "RSA") == 0 ||
              same_public_key(key->get(), Samples::get().rsa.get()),
          "an RSA key that is taken is the token's");
  return true;
}

Seeds softhsm_seeds() {
  Seeds seeds;
  for (char sample = 0; sample < static_cast<char>(TokenSample::kCount); ++sample) {
    for (const char is_private : {'\0', '\1'}) {
      Spoiler::add_seeds(seeds, std::string{sample, is_private}, kHsmSites);
    }
  }
  return seeds;
}

}  // namespace

Target softhsm_target() { return {softhsm_seeds, run_softhsm}; }

}  // namespace pudica::fuzz
