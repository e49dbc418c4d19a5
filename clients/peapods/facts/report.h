// Messages on standard error, in the form that editors know from compilers.
#pragma once

#include <llvm/ADT/Twine.h>
#include <llvm/Support/raw_ostream.h>

#include <set>
#include <string>

namespace pudica::peapods {

class Report {
 public:
  void error(const std::string& place, const llvm::Twine& message) {
    failed_ = true;
    say(place + ": error: " + message);
  }

  void warning(const std::string& place, const llvm::Twine& message) {
    say(place + ": warning: " + message);
  }

  [[nodiscard]] bool failed() const { return failed_; }

 private:
  void say(const llvm::Twine& line) {
    if (said_.insert(line.str()).second) llvm::errs() << line << '\n';
  }

  std::set<std::string> said_;
  bool failed_ = false;
};

}  // namespace pudica::peapods
