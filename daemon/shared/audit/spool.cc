#include "shared/audit/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "shared/base/text.h"

namespace pudica::audit {
namespace {

constexpr size_t kSpoolBlock = size_t{4} << 20;
constexpr std::string_view kSpoolName = "a temporary file (TMPDIR chooses its folder)";

}  // namespace

Result<> Spool::push(uint64_t number, std::string_view line) {
  tail_.append(as_view(&number, sizeof number)).append(line) += '\n';
  return tail_.size() < kSpoolBlock ? Result<>() : write_tail();
}

Result<> Spool::write_tail() {
  if (blocks_.empty()) {
    const char* folder = secure_getenv("TMPDIR");
    std::string path = cat(folder != nullptr ? folder : "/tmp", "/pudica-XXXXXX");
    file_ = Fd(mkostemp(path.data(), O_CLOEXEC));
    if (const int cause = errno; !file_.valid()) {
      return system_error(cat("cannot make ", kSpoolName), cause);
    }
    unlink(path.c_str());
    read_at_ = 0;
  }
  PUDICA_TRY(write_all(file_.get(), tail_, kSpoolName));
  blocks_.push_back(tail_.size());
  tail_.clear();
  return {};
}

Result<> Spool::refill_head() {
  taken_ = 0;
  if (blocks_.empty()) {
    head_.clear();
    head_.swap(tail_);
    return {};
  }
  head_.resize(blocks_.front());
  blocks_.pop_front();
  if (pread(file_.get(), head_.data(), head_.size(), read_at_) != std::ssize(head_)) {
    return system_error(cat("cannot read ", kSpoolName), EIO);
  }
  read_at_ += std::ssize(head_);
  return {};
}

Result<std::optional<Spool::Entry>> Spool::pop_up_to(uint64_t most) {
  if (taken_ == head_.size()) PUDICA_TRY(refill_head());
  Entry entry;
  head_.copy(reinterpret_cast<char*>(&entry.number), sizeof entry.number, taken_);
  if (head_.empty() || entry.number > most) return std::nullopt;
  const size_t start = taken_ + sizeof entry.number;
  taken_ = head_.find('\n', start) + 1;
  entry.line = std::string_view(head_).substr(start, taken_ - 1 - start);
  return std::optional(entry);
}

}  // namespace pudica::audit
