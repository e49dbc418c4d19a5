#include "fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "shared/base/file.h"

namespace pudica::fuzz {

void require(bool holds, std::string_view property) {
  if (holds) return;
  std::fputs(cat("BROKEN: ", property, "\n").c_str(), stderr);
  std::abort();
}

Spoiler::Spoiler(Input input) {
  constexpr size_t kMostEdits = 16;
  while (!input.empty() && edits_.size() < kMostEdits) {
    edits_.push_back({.site = input.next(),
                      .nth = input.next(),
                      .how = static_cast<How>(input.next() % static_cast<int>(How::kCount)),
                      .offset = input.next<uint16_t>(),
                      .bytes = input.take(input.next())});
  }
}

void Spoiler::Edit::apply(std::string& target) const {
  const size_t at = offset % (target.size() + 1);
  const std::string_view fitting = bytes.substr(0, target.size() - at);
  switch (how) {
    case How::kFlip:
      for (size_t i = 0; i < fitting.size(); ++i) target[at + i] ^= fitting[i];
      break;
    case How::kOverwrite:
      target.replace(at, fitting.size(), fitting);
      break;
    case How::kInsert:
      target.insert(at, bytes);
      break;
    case How::kErase:
      target.erase(at, bytes.size());
      break;
    case How::kCut:
      target.replace(at, std::string::npos, bytes);
      break;
    default:
      for (int i = 0; i < 64; ++i) target.insert(at, bytes);
      break;
  }
}

std::string Spoiler::operator()(size_t site, std::string bytes) {
  const std::string original = bytes;
  const size_t nth = ++offers_[site];
  for (const Edit& edit : edits_) {
    if (edit.site == site && (edit.nth == 0 || edit.nth == nth)) edit.apply(bytes);
  }
  if (bytes != original) ++changed_[site];
  return bytes;
}

void Spoiler::add_seeds(Seeds& seeds, std::string_view start, size_t sites) {
  for (size_t site = 0; site < sites; ++site) {
    seeds.push_back(cat(start, std::string{static_cast<char>(site), 0, 0, 0, 0, 4, 0, 0, 0, 0}));
  }
}

std::string file_with(std::string_view bytes) {
  static const int file = memfd_create("input", MFD_CLOEXEC);
  require(ftruncate(file, 0) == 0 && lseek(file, 0, SEEK_SET) == 0, "the scratch file works");
  must(write_all(file, bytes, "the scratch file"));
  return cat("/proc/self/fd/", file);
}

}  // namespace pudica::fuzz
