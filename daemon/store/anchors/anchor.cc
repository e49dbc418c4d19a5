#include "store/anchors/anchor.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

#include "shared/base/file.h"
#include "shared/base/text.h"

namespace pudica::store {
namespace {

class FileAnchor : public Anchor {
 public:
  explicit FileAnchor(std::string path) : path_(std::move(path)) {}

  Result<std::string> read() override {
    if (access(path_.c_str(), F_OK) != 0 && errno == ENOENT) return "";
    return read_file(path_, 4096);
  }

  // In place where it can: that needs no free space, and a disk writes one sector whole.
  Result<> write(std::string_view record) override {
    std::error_code missing;
    if (std::filesystem::file_size(path_, missing) != record.size()) {
      return replace_file(path_, record);
    }
    const Fd file = PUDICA_TRY(open_file(path_, O_WRONLY | O_DSYNC));
    return write_all(file.get(), record, path_);
  }

  [[nodiscard]] std::string kind() const override { return "file"; }
  [[nodiscard]] std::string location() const override { return quote(path_); }

 private:
  std::string path_;
};

}  // namespace

std::unique_ptr<Anchor> make_anchor(const Options& options) {
  if (!options.tpm.empty()) return make_tpm_anchor(options.tpm, options.tpm_index);
  return std::make_unique<FileAnchor>(options.anchor_file.empty()
                                          ? options.path.string() + ".anchor"
                                          : options.anchor_file.string());
}

}  // namespace pudica::store
