// Checks OAEP's padding on a block that Valgrind takes for undefined, so that it reports any branch
// or address that depends on it. With an argument, the verdict stays undefined: that is the
// control.
#include <valgrind/memcheck.h>

#include "keys/schemes/padding.h"

int main(int argc, char** /*argv*/) {
  using namespace pudica;
  using keys::unmask_oaep;
  for (const Hash name : {Hash::kSha1, Hash::kSha256, Hash::kSha512}) {
    const Digest& hash = Digest::of(name);
    std::string block(256, 'x');
    VALGRIND_MAKE_MEM_UNDEFINED(block.data(), block.size());
    size_t start = unmask_oaep(block, hash(""), hash);
    if (argc == 1) VALGRIND_MAKE_MEM_DEFINED(&start, sizeof start);
    if (start != 0) return 1;
  }
  return 0;
}
