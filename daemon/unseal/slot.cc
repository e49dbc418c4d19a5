#include "unseal/slot.h"

#include <argon2.h>
#include <openssl/crypto.h>
#include <sys/random.h>

#include <algorithm>
#include <cerrno>
#include <ctime>

#include "pudica/v1/stored.pb.h"
#include "shared/base/cipher.h"
#include "shared/base/text.h"
#include "unseal/consent.h"
#include "unseal/shamir.h"

namespace pudica::unseal {
namespace {

namespace stored = v1::stored;

constexpr size_t kKeySize = kCipherKeySize;
constexpr uint32_t kLanes = 4;

// nullopt unless `text` is 64 hex digits, however they were grouped and whatever their case.
std::optional<Secret> parse_recovery_key(std::string_view text) {
  Secret key(kKeySize);
  size_t digits = 0;
  for (const char character : text) {
    const auto byte = static_cast<uint8_t>(character);
    if (byte == '-' || byte <= ' ' || byte >= 0x80) continue;
    const int value = OPENSSL_hexchar2int(byte);
    if (value < 0 || digits == 2 * kKeySize) return std::nullopt;
    key.data()[digits / 2] |= value << (digits % 2 == 0 ? 4 : 0);
    ++digits;
  }
  if (digits != 2 * kKeySize) return std::nullopt;
  return key;
}

Result<Secret> stretch(std::string_view passphrase, const stored::SlotLock& lock) {
  const stored::Argon2Cost& cost = lock.argon2();
  if (cost.memory_kib() > Argon2Cost::kMaxMemoryMib * 1024 ||
      cost.passes() > Argon2Cost::kMaxPasses) {
    return Error{Category::kDataLoss, "STORE_DAMAGED",
                 cat("slot ", quote(lock.name()), " asks for too much work; use a recovery key")};
  }
  static thread_local Secret memory;
  Secret input = Secret::copy_of(passphrase);
  std::string salt = lock.salt();
  Secret key(kKeySize);
  // One thread, because the stacks of others would keep what passed through them.
  argon2_context context{.out = key.data(),
                         .outlen = kKeySize,
                         .pwd = input.data(),
                         .pwdlen = static_cast<uint32_t>(input.size()),
                         .salt = writable_data(salt),
                         .saltlen = static_cast<uint32_t>(salt.size()),
                         .t_cost = cost.passes(),
                         .m_cost = cost.memory_kib(),
                         .lanes = cost.lanes(),
                         .threads = 1,
                         .version = ARGON2_VERSION_13,
                         .allocate_cbk =
                             [](uint8_t** blocks, size_t size) {
                               memory = Secret(size);
                               *blocks = memory.data();
                               return int{ARGON2_OK};
                             },
                         .free_cbk = [](uint8_t*, size_t) { memory = Secret(); }};
  if (const int status = argon2id_ctx(&context); status != ARGON2_OK) {
    return Error{Category::kDataLoss, "STORE_DAMAGED",
                 cat("slot ", quote(lock.name()), " is damaged (", argon2_error_message(status),
                     "); use a recovery key")};
  }
  return key;
}

// The X25519 private key followed by the shared key; empty if `secret` is of the wrong kind.
Result<Secret> keys_of(std::string_view secret, const stored::SlotLock& lock) {
  std::optional<Secret> root;
  if (lock.has_split()) {
    root = Secret::copy_of(secret);
  } else if (lock.has_argon2()) {
    root = PUDICA_TRY(stretch(secret, lock));
  } else {
    root = parse_recovery_key(secret);
  }
  if (!root) return Secret();
  Secret keys(2 * kKeySize);
  PUDICA_TRY(hkdf(root->view(), lock.salt(), "pudica slot", keys.span()));
  return keys;
}

Result<Secret> consent_key_of(std::string_view secret, const stored::SlotLock& lock) {
  Secret key(kKeySize);
  PUDICA_TRY(hkdf(secret, lock.salt(), "pudica slot consent", key.span()));
  return key;
}

// It is public. Finding a share from it is as hard as guessing the share.
Result<std::string> check_of(const Share& share, std::string_view consent_key) {
  std::string check(16, '\0');
  PUDICA_TRY(hkdf(share.value.view(), consent_key, cat("pudica share ", share.number),
                  {writable_data(check), check.size()}));
  return check;
}

struct Agreement {
  std::string_view private_key;
  std::string_view public_key;
  std::string_view shared_key;
};

// Empty if the public key is malformed.
Result<Secret> wrapping_key(const Agreement& agreement, const stored::Slot& slot) {
  Secret input(kKeySize);
  if (!x25519(agreement.private_key, agreement.public_key, input.span())) return Secret();
  input.append(agreement.shared_key);
  Secret key(kKeySize);
  PUDICA_TRY(hkdf(input.view(), slot.ephemeral_key(), "pudica slot wrap", key.span()));
  return key;
}

Result<Secret> escrow_key(std::string_view master_key, const stored::Slot& slot) {
  Secret key(kKeySize);
  PUDICA_TRY(hkdf(master_key, slot.ephemeral_key(), "pudica slot escrow", key.span()));
  return key;
}

stored::SlotLock lock_of(const stored::Slot& slot) {
  const google::protobuf::LogSilencer quiet;
  stored::SlotLock lock;
  return lock.ParseFromString(slot.lock()) ? lock : stored::SlotLock();
}

// Fills in everything but the lock. Both boxes get new keys, through the new ephemeral key.
Result<> wrap(stored::Slot& slot, std::string_view shared_key, const SlotContents& contents) {
  const Secret ephemeral = PUDICA_TRY(random_secret(kKeySize));
  slot.set_ephemeral_key(PUDICA_TRY(x25519_public_key(ephemeral.view())));
  const std::string associated = contents.context + slot.lock();
  const std::string public_key = lock_of(slot).public_key();

  const Secret key = PUDICA_TRY(wrapping_key({ephemeral.view(), public_key, shared_key}, slot));
  slot.set_wrapped_master_key(
      PUDICA_TRY(gcm_encrypt({key.view(), 0, associated}, contents.master_key)));
  const Secret escrow = PUDICA_TRY(escrow_key(contents.master_key, slot));
  slot.set_escrow(PUDICA_TRY(gcm_encrypt({escrow.view(), 0, associated}, shared_key)));
  return {};
}

stored::SlotLock new_lock(const std::string& name) {
  stored::SlotLock lock;
  lock.set_name(name);
  lock.set_salt(random_bytes(16));
  lock.set_create_time(std::time(nullptr));
  return lock;
}

Result<> finish_slot(stored::SlotLock& lock, std::string_view secret, const SlotContents& contents,
                     stored::Slot& slot) {
  const Secret keys = PUDICA_TRY(keys_of(secret, lock));
  lock.set_public_key(PUDICA_TRY(x25519_public_key(keys.view().substr(0, kKeySize))));
  slot.set_lock(lock.SerializeAsString());
  return wrap(slot, keys.view().substr(kKeySize), contents);
}

}  // namespace

Result<Secret> random_secret(size_t size) {
  Secret secret(size);
  if (getentropy(secret.data(), size) != 0) return system_error("cannot get random bytes", errno);
  return secret;
}

Result<Secret> new_recovery_key() {
  const Secret bytes = PUDICA_TRY(random_secret(kKeySize));
  Secret text;
  for (size_t i = 0; i < 2 * kKeySize; ++i) {
    if (i > 0 && i % 8 == 0) text.append('-');
    const int digit = (bytes.data()[i / 2] >> (i % 2 == 0 ? 4 : 0)) & 15;
    text.append(static_cast<char>('0' + digit + (((9 - digit) >> 8) & ('a' - '0' - 10))));
  }
  return text;
}

SlotInfo describe_slot(const stored::Slot& slot) {
  const stored::SlotLock lock = lock_of(slot);
  SlotInfo info{lock.name(), lock.has_argon2(), lock.create_time(), {}, lock.public_key()};
  if (!lock.has_split()) return info;
  const auto& checks = lock.split().share_checks();
  info.name = info.name.substr(0, info.name.find(' '));
  info.split = {
      lock.split().threshold(), {checks.begin(), checks.end()}, lock.split().consent_key()};
  return info;
}

bool has_split_slot(std::span<const SlotInfo> slots) {
  return std::ranges::any_of(slots, [](const SlotInfo& slot) { return slot.split.has_value(); });
}

std::vector<std::string> one_person_slots(std::span<const SlotInfo> slots) {
  std::vector<std::string> names;
  for (const SlotInfo& slot : slots) {
    if (!slot.split) names.push_back(slot.name);
  }
  return names;
}

std::string describe_split(const Split& split) {
  return cat(split.threshold, " of ", split.share_checks.size());
}

Result<bool> is_share_of(const Split& split, const Share& share) {
  if (share.number == 0 || share.number > split.share_checks.size()) return false;
  return PUDICA_TRY(check_of(share, split.consent_key)) == split.share_checks[share.number - 1];
}

Result<> make_slot(const NewSlot& spec, const SlotContents& contents, stored::Slot& slot) {
  stored::SlotLock lock = new_lock(spec.name);
  if (spec.cost) {
    lock.mutable_argon2()->set_memory_kib(spec.cost->memory_mib * 1024);
    lock.mutable_argon2()->set_passes(spec.cost->passes);
    lock.mutable_argon2()->set_lanes(kLanes);
  }
  return finish_slot(lock, spec.secret, contents, slot);
}

Result<std::vector<Share>> make_split_slot(const NewSplitSlot& spec, const SlotContents& contents,
                                           stored::Slot& slot) {
  std::vector<Secret> coefficients(spec.threshold);
  for (Secret& coefficient : coefficients) coefficient = PUDICA_TRY(random_secret(kShareSize));
  const std::string_view secret = coefficients.at(0).view();

  stored::SlotLock lock =
      new_lock(cat(spec.name, " (split, ", spec.threshold, " of ", spec.shares, ")"));
  stored::Split& split = *lock.mutable_split();
  split.set_threshold(spec.threshold);
  const Secret consent_key = PUDICA_TRY(consent_key_of(secret, lock));
  split.set_consent_key(PUDICA_TRY(consent_public_key(consent_key.view())));
  std::vector<Share> shares;
  for (uint32_t number = 1; number <= spec.shares; ++number) {
    shares.push_back(
        {short_store_name(contents.context), spec.name, number, evaluate(coefficients, number)});
    split.add_share_checks(PUDICA_TRY(check_of(shares.back(), split.consent_key())));
  }
  PUDICA_TRY(finish_slot(lock, secret, contents, slot));
  return shares;
}

Result<std::optional<OpenSlot>> open_slot(const stored::Slot& slot, const std::string& context,
                                          std::string_view secret) {
  const stored::SlotLock lock = lock_of(slot);
  const Secret keys = PUDICA_TRY(keys_of(secret, lock));
  if (keys.empty()) return std::nullopt;
  const Secret key = PUDICA_TRY(wrapping_key(
      {keys.view().substr(0, kKeySize), slot.ephemeral_key(), keys.view().substr(kKeySize)}, slot));
  Secret master_key(kKeySize);
  if (!gcm_decrypt({key.view(), 0, context + slot.lock()}, slot.wrapped_master_key(),
                   master_key.span())) {
    return std::nullopt;
  }
  if (!lock.has_split()) return OpenSlot{std::move(master_key)};
  return OpenSlot{std::move(master_key), PUDICA_TRY(consent_key_of(secret, lock))};
}

Result<> rewrap_slot(stored::Slot& slot, const SlotContents& current, const SlotContents& next) {
  const Secret key = PUDICA_TRY(escrow_key(current.master_key, slot));
  Secret shared_key(kKeySize);
  if (!gcm_decrypt({key.view(), 0, current.context + slot.lock()}, slot.escrow(),
                   shared_key.span())) {
    return Error{Category::kDataLoss, "STORE_DAMAGED",
                 cat("slot ", quote(describe_slot(slot).name), " is damaged; remove it first")};
  }
  return wrap(slot, shared_key.view(), next);
}

}  // namespace pudica::unseal
