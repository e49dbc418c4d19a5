#include "api/connections/resident.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "shared/base/file.h"
#include "shared/base/text.h"

namespace pudica::api {

size_t resident_bytes() {
  // It stays open, because descriptors run out just when it is needed.
  static const Fd statm(open("/proc/self/statm", O_RDONLY | O_CLOEXEC));
  std::array<char, 128> text{};
  const ssize_t size = pread(statm.get(), text.data(), text.size(), 0);
  const std::vector<std::string> pages =
      split(as_view(text.data(), std::max<ssize_t>(size, 0)), ' ');
  if (pages.size() < 3) return 0;
  return (parse_number(pages[1]).value_or(0) - parse_number(pages[2]).value_or(0)) * getpagesize();
}

}  // namespace pudica::api
