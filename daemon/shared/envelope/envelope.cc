#include "shared/envelope/envelope.h"

#include <openssl/core_names.h>

#include <cstring>

#include "shared/base/text.h"
#include "shared/envelope/sealing.h"
#include "shared/key_types/table.h"

namespace pudica {
namespace {

constexpr size_t kKemOffset = sizeof(pudica_envelope_header);
constexpr size_t kRecordOffset = kKemOffset + PUDICA_KEM_SIZE;

struct Encapsulation {
  std::string ciphertext = std::string(PUDICA_KEM_SIZE, '\0');
  Secret transport_key{PUDICA_MASTER_KEY_SIZE};
};

struct Recipient {
  Bignum n, e;
};

Result<Recipient> parse_recipient(std::string_view der, OSSL_LIB_CTX* library) {
  const uint8_t* cursor = byte_data(der);
  const Pkey key(d2i_PUBKEY_ex(nullptr, &cursor, static_cast<int>(der.size()), library, nullptr));
  BIGNUM* n = nullptr;
  BIGNUM* e = nullptr;
  const bool has_numbers = key &&
                           EVP_PKEY_get_bn_param(key.get(), OSSL_PKEY_PARAM_RSA_N, &n) == 1 &&
                           EVP_PKEY_get_bn_param(key.get(), OSSL_PKEY_PARAM_RSA_E, &e) == 1;
  Recipient recipient{Bignum(n), Bignum(e)};
  if (!has_numbers || BN_num_bits(n) != PUDICA_KEM_SIZE * 8 || BN_is_word(e, 65537) != 1) {
    return Error{Category::kInvalidArgument, "BAD_IMPORT_KEY",
                 "that is not a store's import key; get it with `pudica store import-key`"};
  }
  return recipient;
}

// z comes from `seed`, which has bytes enough to spare that the remainder is uniform.
Result<Encapsulation> encapsulate(const Recipient& recipient, const Secret& seed,
                                  OSSL_LIB_CTX* library) {
  constexpr size_t kCounterSize = 16;
  Encapsulation result;
  Secret message(kCounterSize + PUDICA_KEM_SIZE);

  const BignumContext scratch(BN_CTX_secure_new_ex(library));
  const Bignum wide(BN_secure_new());
  const Bignum z(BN_secure_new());
  if (wide) BN_set_flags(wide.get(), BN_FLG_CONSTTIME);
  const Bignum ciphertext(BN_new());
  PUDICA_TRY(check_openssl(
      scratch && wide && z && ciphertext &&
          BN_bin2bn(seed.data(), static_cast<int>(seed.size()), wide.get()) != nullptr &&
          BN_nnmod(z.get(), wide.get(), recipient.n.get(), scratch.get()) == 1 &&
          BN_mod_exp_mont_consttime(ciphertext.get(), z.get(), recipient.e.get(), recipient.n.get(),
                                    scratch.get(), nullptr) == 1 &&
          BN_bn2lebinpad(z.get(), message.data() + kCounterSize, PUDICA_KEM_SIZE) >= 0 &&
          BN_bn2lebinpad(ciphertext.get(), writable_data(result.ciphertext), PUDICA_KEM_SIZE) >= 0,
      "encrypt for the import key"));

  const std::string zero_key(PUDICA_MASTER_KEY_SIZE, '\0');
  for (size_t half = 0; half < 2; ++half) {
    *message.data() = static_cast<uint8_t>(half + 1);
    PUDICA_TRY(cmac(zero_key, message.view(), result.transport_key.data() + half * PUDICA_TAG_SIZE,
                    library));
  }
  return result;
}

std::string identifier_for(std::string_view kem_ciphertext, std::string_view terms) {
  return sha256(cat("pudica terms", kem_ciphertext, terms)).substr(0, PUDICA_IDENTIFIER_SIZE);
}

Error bad_envelope(std::string message) {
  return {Category::kInvalidArgument, "BAD_ENVELOPE", std::move(message)};
}

}  // namespace

Result<std::string> write_envelope(const EVP_PKEY* key, std::string_view import_public_key,
                                   OSSL_LIB_CTX* library, const std::optional<Terms>& terms) {
  PUDICA_TRY(parse_recipient(import_public_key, library));  // Checking a key takes far longer.
  return write_envelope(PUDICA_TRY(to_record(key, library)), import_public_key, library, terms);
}

Result<std::string> write_envelope(const PlainRecord& plain, std::string_view import_public_key,
                                   OSSL_LIB_CTX* library, const std::optional<Terms>& terms) {
  const Recipient recipient = PUDICA_TRY(parse_recipient(import_public_key, library));

  pudica_envelope_header header{.version = PUDICA_ENVELOPE_VERSION};
  std::memcpy(header.magic, PUDICA_ENVELOPE_MAGIC, sizeof header.magic);
  PUDICA_TRY(check_openssl(EVP_Q_digest(library, "SHA256", nullptr, import_public_key.data(),
                                        import_public_key.size(), header.recipient, nullptr) == 1,
                           "hash the import key"));

  const std::string encoded = terms ? encode_terms(*terms) : "";
  const Secret seed =
      PUDICA_TRY(fresh_bytes(PUDICA_KEM_SIZE + 32, plain, cat("z", import_public_key, encoded)));
  const Encapsulation kem = PUDICA_TRY(encapsulate(recipient, seed, library));
  const std::string record =
      PUDICA_TRY(seal_record(plain, PUDICA_PURPOSE_SIGNING_KEY, kem.transport_key.view(), 0,
                             library, terms ? identifier_for(kem.ciphertext, encoded) : ""));
  return cat(as_view(&header, sizeof header), kem.ciphertext, record, encoded);
}

Result<EnvelopeParts> split_envelope(std::string_view envelope) {
  pudica_record_header record{};
  if (envelope.size() < kRecordOffset + sizeof record ||
      !envelope.starts_with(PUDICA_ENVELOPE_MAGIC)) {
    return bad_envelope("that is no envelope; `pudica key import` makes one from a key file");
  }
  std::memcpy(&record, &envelope[kRecordOffset], sizeof record);
  if (record.bound == 0) return EnvelopeParts{envelope};

  const std::string_view for_engine =
      envelope.substr(0, kRecordOffset + pudica_record_layout_of(record.shape).size);
  const std::string_view encoded = envelope.substr(for_engine.size());
  const std::string_view identifier = envelope.substr(
      kRecordOffset + offsetof(pudica_record_header, identifier), PUDICA_IDENTIFIER_SIZE);
  if (identifier != identifier_for(envelope.substr(kKemOffset, PUDICA_KEM_SIZE), encoded)) {
    return bad_envelope("the envelope is damaged, or its terms were changed; make it again");
  }
  std::optional<Terms> terms = decode_terms(encoded);
  if (!terms) return bad_envelope("the envelope's terms are of a newer version; upgrade Pudica");
  return EnvelopeParts{for_engine, std::move(terms), identifier};
}

}  // namespace pudica
