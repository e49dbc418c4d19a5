#include "cli/keys/input_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "cli/core/output.h"
#include "shared/base/file.h"
#include "shared/base/openssl.h"
#include "shared/base/text.h"

namespace pudica::cli {
namespace {

class BlockReader {
 public:
  static Result<BlockReader> open(const std::string& path) {
    return BlockReader(path == "-" ? Fd(dup(STDIN_FILENO)) : PUDICA_TRY(open_file(path, O_RDONLY)),
                       path);
  }

  // Empty at the end. It lasts until the next call.
  Result<std::string_view> next() {
    const ssize_t size = TEMP_FAILURE_RETRY(read(file_.get(), block_.data(), block_.size()));
    const int cause = errno;
    if (size < 0) return system_error(cat("cannot read ", quote(path_)), cause);
    return as_view(block_.data(), size);
  }

  // 0 if it is not known.
  [[nodiscard]] uint64_t file_size() const {
    struct stat facts {};
    return fstat(file_.get(), &facts) == 0 ? facts.st_size : 0;
  }

 private:
  BlockReader(Fd file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}

  Fd file_;
  std::string path_;
  std::string block_ = std::string(size_t{256} * 1024, '\0');
};

}  // namespace

Result<std::string> hash_file(const std::string& path, const std::string& hash) {
  BlockReader reader = PUDICA_TRY(BlockReader::open(path));
  const Owned<EVP_MD_CTX, EVP_MD_CTX_free> state(EVP_MD_CTX_new());
  PUDICA_TRY(
      check_openssl(EVP_DigestInit(state.get(), EVP_get_digestbyname(hash.c_str())) == 1, "hash"));

  ProgressMeter meter("MiB hashed");
  const uint64_t total = reader.file_size();
  for (uint64_t done = 0;;) {
    const std::string_view block = PUDICA_TRY(reader.next());
    if (block.empty()) break;
    PUDICA_TRY(
        check_openssl(EVP_DigestUpdate(state.get(), block.data(), block.size()) == 1, "hash"));
    done += block.size();
    meter.show(done >> 20, total >> 20);
  }
  std::string digest(EVP_MD_CTX_get_size(state.get()), '\0');
  PUDICA_TRY(
      check_openssl(EVP_DigestFinal(state.get(), writable_data(digest), nullptr) == 1, "hash"));
  return digest;
}

Result<std::string> read_start_of_file(const std::string& path, size_t enough) {
  BlockReader reader = PUDICA_TRY(BlockReader::open(path));
  std::string bytes;
  while (bytes.size() <= enough) {
    const std::string_view block = PUDICA_TRY(reader.next());
    if (block.empty()) break;
    bytes += block;
  }
  return bytes;
}

}  // namespace pudica::cli
