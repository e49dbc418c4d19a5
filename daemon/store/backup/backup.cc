#include "store/backup/backup.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <ctime>

#include "pudica/v1/stored.pb.h"
#include "shared/base/cipher.h"
#include "shared/base/text.h"

namespace pudica::store {
namespace {

namespace stored = v1::stored;

constexpr std::string_view kMagic = "PDKB";
constexpr size_t kChunkSize = size_t{256} * 1024;
constexpr size_t kMaxFrameSize = size_t{1024} * 1024;

std::string encode_u32(uint64_t number) { return encode_u64(number).substr(0, 4); }
std::string frame(std::string_view bytes) { return cat(encode_u32(bytes.size()), bytes); }

// It hides names and settings; the keys in a backup are sealed besides.
struct WipedKey {
  WipedKey() = default;
  WipedKey(const WipedKey&) = delete;
  WipedKey& operator=(const WipedKey&) = delete;
  ~WipedKey() { explicit_bzero(bytes.data(), bytes.size()); }

  [[nodiscard]] std::string_view view() const { return as_view(bytes.data(), bytes.size()); }

  std::array<uint8_t, kCipherKeySize> bytes{};
};

// Each chunk is bound to everything before it.
class ChunkCipher {
 public:
  explicit ChunkCipher(std::string_view start) : digest_(sha256(start)) {}

  bool agree(std::string_view private_key, std::string_view public_key) {
    WipedKey shared;
    return x25519(private_key, public_key, shared.bytes) &&
           hkdf(shared.view(), digest_, "pudica backup", key_.bytes).ok();
  }

  Result<std::string> encrypt(const stored::BackupChunk& chunk) {
    std::string box =
        PUDICA_TRY(gcm_encrypt({key_.view(), count_++, digest_}, chunk.SerializeAsString()));
    digest_ = sha256(digest_ + box);
    return box;
  }

  bool decrypt(const std::string& box, stored::BackupChunk& chunk) {
    std::string plain(box.size() - std::min(box.size(), kGcmTagSize), '\0');
    const bool authentic =
        gcm_decrypt({key_.view(), count_++, digest_}, box, {writable_data(plain), plain.size()});
    digest_ = sha256(digest_ + box);
    return authentic && chunk.ParseFromString(plain);
  }

  [[nodiscard]] const std::string& digest() const { return digest_; }

 private:
  WipedKey key_;
  std::string digest_;
  uint64_t count_ = 0;
};

Result<Findings> write_snapshot(const Snapshot& snapshot, const Sink& sink,
                                const Progress& progress) {
  WipedKey ephemeral;
  if (getentropy(ephemeral.bytes.data(), ephemeral.bytes.size()) != 0) {
    return system_error("cannot get random bytes", errno);
  }
  stored::BackupPreamble preamble;
  preamble.set_header(snapshot.header.bytes);
  preamble.set_ephemeral_key(PUDICA_TRY(x25519_public_key(ephemeral.view())));
  preamble.set_create_time(std::time(nullptr));
  preamble.set_generation(snapshot.head.generation);
  preamble.set_row_count(count_rows(snapshot.head));
  const std::string start = cat(kMagic, encode_u32(kFormat), frame(preamble.SerializeAsString()));
  ChunkCipher cipher(start);
  if (!cipher.agree(ephemeral.view(), snapshot.header.backup_public_key)) {
    return Error{Category::kInternal, "SYSTEM_ERROR", "OpenSSL failed to make the backup's key"};
  }
  PUDICA_TRY(sink(start));

  stored::BackupChunk chunk;
  const auto flush = [&]() -> Result<> {
    return sink(frame(PUDICA_TRY(cipher.encrypt(std::exchange(chunk, {})))));
  };
  const auto add = [&](std::span<CheckedRow> rows) -> Result<> {
    size_t size = 0;
    for (CheckedRow& row : rows) {
      size += row.entry.size();
      chunk.add_rows(std::move(row.entry));
      if (size >= kChunkSize || &row == &rows.back()) {
        size = 0;
        PUDICA_TRY(flush());
      }
    }
    return {};
  };
  Findings findings = PUDICA_TRY(snapshot.reader.walk(add, progress));

  // Anyone can encrypt for the public key. This is what shows that the daemon made the backup.
  const std::string tagged =
      PUDICA_TRY(snapshot.authenticator.tag(Domain::kBackup, cipher.digest()));
  chunk.set_tag(tagged.substr(cipher.digest().size()));
  PUDICA_TRY(flush());
  return findings;
}

}  // namespace

Result<Findings> write_backup(Store& store, const Sink& sink, const Progress& progress) {
  return store.inspect(
      [&](const Snapshot& snapshot) { return write_snapshot(snapshot, sink, progress); });
}

Error BackupReader::damaged(std::string_view how) const {
  return {Category::kDataLoss, "BAD_BACKUP",
          cat("the backup ", name_, " is ", how, "; copy it again, as binary, or use another")};
}

Result<std::string> BackupReader::read_up_to(size_t size) {
  std::string bytes(size, '\0');
  size_t done = 0;
  while (done < size) {
    const ssize_t got = TEMP_FAILURE_RETRY(::read(file_.get(), &bytes[done], size - done));
    const int cause = errno;
    if (got < 0) return system_error(cat("cannot read ", name_), cause);
    if (got == 0) break;
    done += got;
  }
  bytes.resize(done);
  return bytes;
}

Result<std::string> BackupReader::read_frame() {
  const std::string prefix = PUDICA_TRY(read_up_to(4));
  const size_t size = decode_u64(prefix);
  if (size > kMaxFrameSize) return damaged("damaged");
  std::string bytes = PUDICA_TRY(read_up_to(size));
  if (prefix.size() < 4 || bytes.size() < size) return damaged("cut short");
  return bytes;
}

Result<BackupReader> BackupReader::open(Fd file, std::string name) {
  BackupReader reader(std::move(file), std::move(name));
  const std::string lead = PUDICA_TRY(reader.read_up_to(kMagic.size() + 4));
  if (!lead.starts_with(kMagic)) {
    return Error{Category::kInvalidArgument, "BAD_BACKUP",
                 cat(reader.name_, " is not a Pudica backup; give a file from `pudica backup`")};
  }
  PUDICA_TRY(
      check_format(decode_u64(lead.substr(kMagic.size())), cat("the backup ", reader.name_)));

  const std::string bytes = PUDICA_TRY(reader.read_frame());
  stored::BackupPreamble preamble;
  std::optional<Header> header;
  if (preamble.ParseFromString(bytes)) header = decode_header(preamble.header());
  if (!header) return reader.damaged("damaged");
  reader.facts_ = {*std::move(header), preamble.create_time(), preamble.generation(),
                   preamble.row_count()};
  reader.ephemeral_key_ = preamble.ephemeral_key();
  reader.start_ = lead + frame(bytes);
  return reader;
}

Result<std::vector<CheckedRow>> BackupReader::check_rows(std::vector<std::string> entries,
                                                         const Authenticator& authenticator) const {
  const std::vector<bool> authentic = PUDICA_TRY(authenticator.check_each(Domain::kRow, entries));
  std::vector<CheckedRow> rows;
  for (size_t i = 0; i < entries.size(); ++i) {
    std::optional<StoredRow> row =
        authentic.at(i) ? decode_row(without_tag(entries[i])) : std::nullopt;
    if (!row) return damaged("not authentic");
    rows.push_back({std::move(row->binding), std::move(row->contents), std::move(entries[i])});
  }
  return rows;
}

Result<> BackupReader::read(std::string_view private_key, const Authenticator& authenticator,
                            const Reader::OnRows& on_rows) {
  ChunkCipher cipher(start_);
  if (!cipher.agree(private_key, ephemeral_key_)) return damaged("damaged");
  stored::BackupChunk chunk;
  std::string digest;
  while (true) {
    digest = cipher.digest();
    if (!cipher.decrypt(PUDICA_TRY(read_frame()), chunk)) return damaged("damaged");
    if (!chunk.tag().empty()) break;
    std::vector<CheckedRow> rows =
        PUDICA_TRY(check_rows({chunk.rows().begin(), chunk.rows().end()}, authenticator));
    PUDICA_TRY(on_rows(rows));
  }
  if (chunk.tag().size() != PUDICA_TAG_SIZE ||
      !PUDICA_TRY(authenticator.check(Domain::kBackup, digest + chunk.tag()))) {
    return damaged("not authentic");
  }
  if (!PUDICA_TRY(read_up_to(1)).empty()) return damaged("followed by other data");
  return {};
}

}  // namespace pudica::store
