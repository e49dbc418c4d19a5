// leak_scan: records what a process's memory holds, and searches recordings and dumps for secrets.
//
// Many secrets can be worked out only afterwards, so reading and searching are separate. A
// recording is a list of pieces: address and size, 8 bytes each, then the bytes.

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>

#include "leak/scanner/needles.h"
#include "leak/scanner/process_tree.h"

namespace pudica::leak {
namespace {

constexpr std::string_view kUsage =
    "usage: leak_scan record PID RECORDING\n"
    "         reads the process and its descendants until standard input ends, and once more;\n"
    "         prints \"N BYTES BEGAN\" after read N, with BEGAN in nanoseconds of the monotonic\n"
    "         clock\n"
    "       leak_scan search NEEDLES RECORDING\n"
    "       leak_scan search-dump NEEDLES FILE\n"
    "         print \"ADDRESS TIMES NAME\" for each fragment\n";

using PieceHeader = std::array<uint64_t, 2>;

// The pause lets a process that shares this CPU move on between two reads.
bool input_has_ended() {
  constexpr timespec kPause{.tv_nsec = 150'000};
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return ppoll(&input, 1, &kPause, nullptr) != 0;
}

void record(pid_t pid, const std::string& path) {
  ProcessTree memory(pid);
  std::ofstream file;
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.open(path, std::ios::binary);
  const auto keep = [&](uint64_t address, Bytes bytes) {
    const PieceHeader header{address, bytes.size()};
    file.write(reinterpret_cast<const char*>(header.data()), sizeof header);
    file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  };

  bool last = false;
  for (uint64_t reads = 1; !last; ++reads) {
    last = input_has_ended();
    const std::chrono::nanoseconds began = std::chrono::steady_clock::now().time_since_epoch();
    const size_t size = memory.sweep(keep);
    std::cout << reads << ' ' << size << ' ' << began.count() << '\n' << std::flush;
  }
  file.close();
}

// It stays mapped until the program ends.
Bytes map_file(const std::string& path) {
  const size_t size = std::filesystem::file_size(path);
  void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, open(path.c_str(), O_RDONLY), 0);
  if (bytes == MAP_FAILED) throw std::runtime_error(path + " is empty or unreadable");
  return {static_cast<const uint8_t*>(bytes), size};
}

void search(const Needles& needles, Bytes file, bool in_pieces) {
  std::map<std::pair<uint64_t, std::string>, uint64_t> times;
  while (!file.empty()) {
    PieceHeader header{0, file.size()};
    if (in_pieces && file.size() >= sizeof header) {
      std::memcpy(header.data(), file.data(), sizeof header);
      file = file.subspan(sizeof header);
    }
    if (header[1] > file.size()) throw std::runtime_error("the recording is cut short");
    needles.search(file.first(header[1]), [&](const std::string& name, size_t offset) {
      ++times[{header[0] + offset, name}];
    });
    file = file.subspan(header[1]);
  }
  for (const auto& [place, count] : times) {
    std::cout << place.first << ' ' << count << ' ' << place.second << '\n';
  }
}

}  // namespace
}  // namespace pudica::leak

int main(int argc, char** argv) try {
  namespace leak = pudica::leak;
  const std::string command = argc == 4 ? argv[1] : "";
  if (command == "record") {
    leak::record(std::stoi(argv[2]), argv[3]);
  } else if (command == "search" || command == "search-dump") {
    leak::search(leak::Needles(argv[2]), leak::map_file(argv[3]), command == "search");
  } else {
    std::cerr << leak::kUsage;
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "leak_scan: " << error.what() << '\n';
  return 1;
}
