#include "leak/scanner/process_memory.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>
#include <sstream>
#include <system_error>
#include <utility>

namespace pudica::leak {
namespace {

constexpr size_t kMargin = 16;

[[noreturn]] void fail(const std::string& what) {
  throw std::system_error(errno, std::generic_category(), what);
}

int open_in_proc(pid_t pid, const char* name, int flags) {
  const std::string path = "/proc/" + std::to_string(pid) + "/" + name;
  const int file = open(path.c_str(), flags | O_CLOEXEC);
  if (file < 0) fail("cannot open " + path);
  return file;
}

// "BEGIN-END rwxp OFFSET DEVICE INODE NAME"
Mapping parse_mapping(const std::string& line) {
  Mapping mapping;
  char* rest = nullptr;
  mapping.begin = std::strtoull(line.c_str(), &rest, 16);
  mapping.end = std::strtoull(rest + 1, &rest, 16);
  mapping.writable = rest[2] == 'w';
  mapping.shared = rest[4] == 's';
  if (const size_t slash = line.find('/'); slash != std::string::npos) {
    mapping.file = line.substr(slash);
  }
  return mapping;
}

}  // namespace

ProcessMemory::ProcessMemory(pid_t pid) : pid_(pid) { reopen(); }

void ProcessMemory::reopen() {
  close(std::exchange(memory_, open_in_proc(pid_, "mem", O_RDWR)));
  close(std::exchange(maps_, open_in_proc(pid_, "maps", O_RDONLY)));
  close(std::exchange(page_map_, open_in_proc(pid_, "pagemap", O_RDONLY)));
}

ProcessMemory::~ProcessMemory() {
  for (const int file : {memory_, maps_, page_map_}) close(file);
}

void ProcessMemory::read(uint64_t address, void* out, size_t size) const {
  if (pread(memory_, out, size, static_cast<off_t>(address)) != static_cast<ssize_t>(size)) {
    fail("cannot read the process's memory");
  }
}

void ProcessMemory::write(uint64_t address, const void* bytes, size_t size) const {
  if (pwrite(memory_, bytes, size, static_cast<off_t>(address)) != static_cast<ssize_t>(size)) {
    fail("cannot write the process's memory");
  }
}

std::vector<Mapping> ProcessMemory::mappings() const {
  std::string text;
  std::array<char, kPageSize> piece{};
  lseek(maps_, 0, SEEK_SET);
  for (ssize_t size = 0; (size = ::read(maps_, piece.data(), piece.size())) > 0;) {
    text.append(piece.data(), size);
  }
  if (text.empty()) throw std::runtime_error("the process has gone");

  std::vector<Mapping> all;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) all.push_back(parse_mapping(line));
  return all;
}

std::vector<PageEntry> ProcessMemory::pages_of(const Mapping& mapping) const {
  std::vector<PageEntry> pages((mapping.end - mapping.begin) / kPageSize);
  if (pread(page_map_, pages.data(), pages.size() * sizeof(PageEntry),
            static_cast<off_t>(mapping.begin / kPageSize * sizeof(PageEntry))) < 0) {
    fail("cannot read the process's page map");
  }
  return pages;
}

// Stops short where the process has unmapped a page meanwhile. The direct copy is twice as fast.
size_t ProcessMemory::read_some(uint64_t address, std::span<uint8_t> out) {
  ssize_t size = 0;
  if (may_copy_directly_) {
    const iovec local{out.data(), out.size()};
    const iovec remote{std::bit_cast<void*>(address), out.size()};
    size = process_vm_readv(pid_, &local, 1, &remote, 1, 0);
    may_copy_directly_ = size >= 0 || errno == EFAULT;
  }
  if (!may_copy_directly_)
    size = pread(memory_, out.data(), out.size(), static_cast<off_t>(address));
  return std::max<ssize_t>(size, 0);
}

size_t ProcessMemory::sweep_run(uint64_t begin, uint64_t end, const Changed& changed) {
  // Some CPUs copy several times slower to a place just past the start of a page.
  buffer_.resize(std::max(buffer_.size(), end - begin + kPageSize));
  const size_t skipped = -reinterpret_cast<uintptr_t>(buffer_.data()) % kPageSize;
  const std::span<uint8_t> bytes = std::span(buffer_).subspan(skipped, end - begin);
  const size_t size = read_some(begin, bytes);
  size_t new_begin = 0;
  size_t new_end = 0;
  const auto report = [&] {
    if (new_begin == new_end) return;
    const size_t from = new_begin - std::min(new_begin, kMargin);
    const size_t to = std::min(new_end + kMargin, size);
    changed(begin + from, bytes.subspan(from, to - from));
  };

  for (size_t page = 0; page < size; page += kPageSize) {
    uint8_t* before = last_seen_[begin + page].data();
    if (std::memcmp(before, &bytes[page], kPageSize) == 0) continue;
    for (size_t line = page; line < page + kPageSize; line += kLineSize) {
      if (std::memcmp(before + (line - page), &bytes[line], kLineSize) == 0) continue;
      if (line != new_end) {
        report();
        new_begin = line;
      }
      new_end = line + kLineSize;
    }
    std::memcpy(before, &bytes[page], kPageSize);
  }
  report();
  return size;
}

size_t ProcessMemory::sweep(const Changed& changed) {
  size_t total = 0;
  for (const Mapping& mapping : mappings()) {
    if (!mapping.writable) continue;
    const std::vector<PageEntry> pages = pages_of(mapping);
    // Another process may have written a shared page that this one has yet to touch.
    const auto in_use = [&](PageEntry page) { return mapping.shared || page.in_use(); };
    const auto address = [&](auto page) {
      return mapping.begin + (page - pages.begin()) * kPageSize;
    };
    for (auto run = pages.begin(); (run = std::find_if(run, pages.end(), in_use)) != pages.end();) {
      const auto run_end = std::find_if_not(run, pages.end(), in_use);
      total += sweep_run(address(run), address(run_end), changed);
      run = run_end;
    }
  }
  return total;
}

}  // namespace pudica::leak
