#include "peapods/facts/facts.h"

#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringRef.h>

namespace pudica::peapods {

std::string encode(const Facts& facts) {
  std::string bytes;
  for (const Fact& fact : facts) {
    bytes +=
        static_cast<char>(fact.kind) + fact.subject + '\0' + fact.object + '\0' + fact.place + '\0';
  }
  return bytes;
}

Facts decode(std::string_view bytes) {
  llvm::SmallVector<llvm::StringRef> fields;
  llvm::StringRef(bytes).split(fields, '\0');
  Facts facts;
  for (size_t i = 0; i + 2 < fields.size() && !fields[i].empty(); i += 3) {
    facts.push_back({static_cast<Kind>(fields[i].front()), fields[i].drop_front().str(),
                     fields[i + 1].str(), fields[i + 2].str()});
  }
  return facts;
}

std::string quoted_name(std::string_view name) {
  return '\'' + std::string(name.substr(0, name.find(kFileTag))) + '\'';
}

}  // namespace pudica::peapods
