#include "cli/store/share_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "shared/base/file.h"
#include "shared/base/text.h"
#include "shared/secrets/input.h"
#include "unseal/open_header.h"

namespace pudica::cli {
namespace {

constexpr size_t kLargestShareFile = size_t{64} * 1024;

// `made` gains the path once the file is ours to remove.
Result<> write_share(const unseal::Share& share, const std::string& path,
                     std::vector<std::string>& made) {
  const Fd file = PUDICA_TRY(open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0600));
  made.push_back(path);
  Secret line = unseal::format_share(share);
  line.append('\n');
  PUDICA_TRY(write_all(file.get(), line.view(), quote(path)));
  if (fsync(file.get()) != 0) return system_error(cat("cannot write ", quote(path)), errno);
  return sync_parent(path);
}

}  // namespace

Result<> for_each_share_in(const std::string& path,
                           const std::function<Result<>(std::string_view line)>& take) {
  // An error would repeat it, and it is in the shell's history already.
  if (unseal::looks_like_share(path)) {
    return usage_error("give the name of a share's file, never the share; replace that share now");
  }
  const Secret text = as_utf8(PUDICA_TRY(read_secret_file(path, kLargestShareFile)).view());
  const std::vector<std::string_view> lines = unseal::share_lines(text.view());
  if (lines.empty()) {
    return Error{Category::kInvalidArgument, "SECRET_NEEDED",
                 cat(quote(path), " holds no share; check that it is the right file")};
  }
  for (const std::string_view line : lines) {
    const Result<> taken = take(line);
    if (taken.ok()) continue;
    const auto number = std::count(text.view().data(), line.data(), '\n') + 1;
    Error error = taken.error();
    error.message =
        cat(quote(path), lines.size() > 1 ? cat(", line ", number) : "", ": ", error.message);
    return error;
  }
  return {};
}

void NewShares::add_options(Command& command) {
  const Range<double> range{unseal::kMinThreshold, unseal::kMaxShares};
  command.number("--shares", count_, range, "Split the new slot into this many shares");
  command.number("--threshold", threshold_, range, "How many of them open it");
  command.option("--share-folder", folder_, "Write a file for each share here")
      .placeholder("FOLDER");
}

std::vector<std::string> NewShares::paths() const {
  std::vector<std::string> all;
  for (uint32_t number = 1; number <= count_; ++number) {
    all.push_back(std::filesystem::path(folder_) / cat("share-", number, ".txt"));
  }
  return all;
}

Result<unseal::NewSplitSlot> NewShares::prepare(const std::string& slot) const {
  if (count_ == 0 || threshold_ == 0 || folder_.empty()) {
    return usage_error("a split slot needs --shares, --threshold and --share-folder");
  }
  unseal::NewSplitSlot split{slot, threshold_, count_};
  if (const Result<> counts = unseal::check_counts(split); !counts.ok()) {
    return usage_error(counts.error().message);
  }
  PUDICA_TRY(make_folder(folder_));
  if (access(folder_.c_str(), W_OK) != 0) {
    return system_error(cat("cannot write in ", quote(folder_)), errno);
  }
  for (const std::string& path : paths()) {
    if (struct stat found{}; lstat(path.c_str(), &found) != 0) continue;
    return Error{Category::kAlreadyExists, "FILE_EXISTS",
                 cat(quote(path), " exists already, and may be needed; choose another folder")};
  }
  return split;
}

Result<> NewShares::write_then(std::span<const unseal::Share> shares,
                               const std::function<Result<>()>& store_slot) const {
  const std::vector<std::string> all = paths();
  std::vector<std::string> made;
  for (const unseal::Share& share : shares) {
    Result<> written = write_share(share, all.at(share.number - 1), made);
    if (written.ok()) continue;
    for (const std::string& path : made) unlink(path.c_str());
    return written;
  }
  const Result<> stored = store_slot();
  if (stored.ok()) return {};
  // A change that failed may still hold.
  Error error = stored.error();
  error.message += cat("; the shares in ", quote(folder_),
                       " may be void, so keep them and all earlier secrets until you have seen "
                       "which unseal the store");
  return error;
}

Json NewShares::to_json(const std::string& slot) const {
  return {{"slot", slot}, {"threshold", threshold_}, {"shares", count_}, {"share_files", paths()}};
}

std::string NewShares::advice() const {
  return cat("Wrote ", count_, " shares to ", quote(folder_), "; any ", threshold_,
             " of them open the store and its backups.\n",
             "Give one to each holder, and leave no copy here. With fewer than ", threshold_,
             " the slot is lost.");
}

}  // namespace pudica::cli
