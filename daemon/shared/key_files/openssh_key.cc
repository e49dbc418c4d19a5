#include "shared/key_files/openssh_key.h"

#include "shared/base/text.h"
#include "shared/key_files/bcrypt_pbkdf.h"
#include "shared/key_files/file_errors.h"
#include "shared/key_types/fields.h"
#include "shared/key_types/table.h"

namespace pudica::ssh {
namespace {

// ssh-keygen uses 16 or 24 unless told otherwise. This many take a quarter of a minute or so.
constexpr uint32_t kMaxRounds = 2048;

}  // namespace

Result<PrivateKeyFile> PrivateKeyFile::parse(std::string_view bytes) {
  PrivateKeyFile file;
  Reader fields(bytes);
  const std::string_view magic = fields.bytes(kMagic.size());
  const std::string_view cipher = fields.string();
  const std::string_view kdf = fields.string();
  const std::string_view kdf_options = fields.string();
  const uint32_t key_count = fields.uint32();
  file.public_key_ = fields.string();
  file.private_part_ = fields.string();
  file.tag_ = fields.rest();
  if (!fields.ok() || magic != kMagic || key_count == 0) return damaged_key();
  if (key_count > 1) return several_keys();
  PUDICA_TRY(file.choose_form());
  if (cipher != "none") PUDICA_TRY(file.choose_cipher(cipher, kdf, Reader(kdf_options)));
  if (file.tag_.size() != (file.encrypted() ? file.cipher_->tag_size : 0)) return damaged_key();
  return file;
}

Result<> PrivateKeyFile::choose_form() {
  const std::string_view name = Reader(public_key_).string();
  form_ = key_form_named(name);
  if (form_ != nullptr) return {};
  if (name.empty()) return damaged_key();
  if (name.starts_with("sk-")) {
    return unsupported_key(
        cat("it only refers to a key inside a FIDO security key (", quote(name),
            "), which never gives that out; make a new key with `pudica key create`"));
  }
  return not_offered("algorithm", name == "ssh-dss" ? "DSA" : quote(name));
}

Result<> PrivateKeyFile::choose_cipher(std::string_view name, std::string_view kdf,
                                       Reader options) {
  cipher_ = cipher_named(name);
  if (cipher_ == nullptr || kdf != "bcrypt") {
    return bad_key_file(cat("it is encrypted with ", quote(cipher_ == nullptr ? name : kdf),
                            ", which Pudica does not read; encrypt a copy anew where it was made, ",
                            "with `ssh-keygen -p -Z aes256-ctr -f COPY`"));
  }
  salt_ = options.string();
  rounds_ = options.uint32();
  if (!options.finished() || rounds_ == 0 || private_part_.empty() ||
      private_part_.size() % cipher_->block_size != 0) {
    return damaged_key();
  }
  if (rounds_ > kMaxRounds) {
    return bad_key_file(cat("its password takes ", rounds_, " rounds of bcrypt, and the limit is ",
                            kMaxRounds,
                            "; encrypt a copy anew with `ssh-keygen -p -a 100 -f COPY`"));
  }
  return {};
}

Result<Pkey> PrivateKeyFile::open(std::string_view password) const {
  if (!encrypted()) return read_private_part(Reader(private_part_));
  const Secret key = PUDICA_TRY(bcrypt_pbkdf(password, salt_, rounds_, cipher_->key_size));
  const std::optional<Secret> plain =
      PUDICA_TRY(cipher_->decrypt(*cipher_, key, private_part_, tag_));
  if (!plain) return Pkey();
  return read_private_part(Reader(plain->view()));
}

Result<Pkey> PrivateKeyFile::read_private_part(Reader fields) const {
  const uint32_t check = fields.uint32();
  if (fields.uint32() != check) {
    if (encrypted()) return Pkey();
    return damaged_key();
  }
  if (fields.string() != form_->name) return damaged_key();
  Pkey key = form_->family.read_private_fields(*form_, fields);
  fields.string();  // the comment, after which there is only padding
  if (!key || !fields.ok()) return damaged_key();
  const Result<std::string> blob = public_key_blob(to_der(i2d_PUBKEY, key.get()));
  if (!blob.ok() || *blob != public_key_) {
    return inconsistent_key("its public half does not belong to its private one");
  }
  return key;
}

}  // namespace pudica::ssh
