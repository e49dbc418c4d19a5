// The linker that pudica-cc gives to Clang. It runs the real one with the runtime added, and then
// checks the facts of all that went into the output.

#include <llvm/ADT/StringExtras.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Process.h>
#include <llvm/Support/Program.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "peapods/facts/checks.h"

namespace pudica::peapods {
namespace {

using Arguments = std::vector<std::string>;

bool has(const Arguments& arguments, std::string_view flag) {
  return std::ranges::find(arguments, flag) != arguments.end();
}

int run(const std::string& program, const Arguments& arguments,
        std::optional<llvm::StringRef> output = {}) {
  const llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName(program);
  std::vector<llvm::StringRef> command{program};
  command.insert(command.end(), arguments.begin(), arguments.end());
  std::string failure = "it is not installed";
  const int status =
      path ? llvm::sys::ExecuteAndWait(*path, command, {}, {{}, output, {}}, 0, 0, &failure) : -1;
  if (status < 0)
    llvm::errs() << "pudica-cc: error: cannot run " << program << ": " << failure << '\n';
  return status;
}

void add_runtime(Arguments& arguments, const std::filesystem::path& home) {
  Arguments added{
      "-z",           "now",        "-u", "pudica_pod_register", "--push-state", "--no-as-needed",
      "-lpudica-pod", "--pop-state"};
  // A Debian package has it where the system looks.
  if (const std::filesystem::path folder = home.parent_path();
      exists(folder / "libpudica-pod.so")) {
    added.insert(added.end(), {"-L", folder});
    if (!has(arguments, "-static")) added.insert(added.end(), {"-rpath", folder});
  }
  // The runtime counts on a library's secrets and clones for as long as the process lives.
  if (has(arguments, "-shared")) added.insert(added.end(), {"-z", "nodelete"});
  const auto last = std::find(arguments.rbegin(), arguments.rend(), "-lc");
  arguments.insert(std::prev(last.base()), added.begin(), added.end());
  arguments.push_back(home / "module.o");
}

Facts facts_in(const llvm::StringRef path) {
  auto file = llvm::expectedToOptional(llvm::object::ObjectFile::createObjectFile(path));
  if (!file) return {};
  for (const llvm::object::SectionRef& section : file->getBinary()->sections()) {
    if (llvm::expectedToOptional(section.getName()) == llvm::StringRef(kFactsSection)) {
      return decode(llvm::expectedToOptional(section.getContents()).value_or(""));
    }
  }
  return {};
}

// The trace names each input. Anything else in it is what the user asked the linker to print.
std::set<std::string> shared_libraries_in(llvm::StringRef trace) {
  std::set<std::string> libraries;
  for (const llvm::StringRef line : llvm::split(trace.rtrim('\n'), '\n')) {
    llvm::file_magic magic;
    if (!llvm::identify_magic(line, magic)) {
      if (magic == llvm::file_magic::elf_shared_object) libraries.insert(line.str());
    } else if (!trace.empty() && !llvm::sys::fs::is_regular_file(line.split('(').first)) {
      llvm::outs() << line << '\n';
    }
  }
  return libraries;
}

bool passes_checks(const std::string& output, const std::set<std::string>& libraries,
                   bool is_program) {
  Facts facts = facts_in(output);
  // Only of a program's own code is it certain that the linker has seen all that it calls.
  std::set<std::string> complete;
  for (const Fact& fact : facts) {
    if (is_program && fact.kind == Kind::kDefined) complete.insert(fact.subject);
  }
  for (const std::string& library : libraries)
    std::ranges::move(facts_in(library), std::back_inserter(facts));

  Report report;
  const auto is_foreign = [&](const Fact& call) {
    return complete.contains(call.subject) || in_c_library(call.object);
  };
  check_declarations(facts, report);
  check_what_pods_reach(facts, is_foreign, report);
  check_what_pods_store(facts, report);
  return !report.failed();
}

int link(Arguments arguments, const std::filesystem::path& home) {
  const std::string linker = llvm::sys::Process::GetEnv("PUDICA_CC_LINKER").value_or("ld");
  // A partial link, or a program that does without the C library, gets no runtime.
  if (!has(arguments, "-lc")) return run(linker, arguments);
  const std::string output = *std::next(std::ranges::find(arguments, "-o"));
  const bool is_program = !has(arguments, "-shared");
  add_runtime(arguments, home);
  arguments.emplace_back("--trace");

  llvm::SmallString<128> trace_path;
  if (const std::error_code failure =
          llvm::sys::fs::createTemporaryFile("pudica-cc", "trace", trace_path)) {
    llvm::errs() << "pudica-cc: error: cannot make a temporary file: " << failure.message() << '\n';
    return 1;
  }
  const llvm::FileRemover trace_remover(trace_path);
  const int status = run(linker, arguments, trace_path.str());
  const auto trace = llvm::MemoryBuffer::getFile(trace_path);
  const std::set<std::string> libraries = shared_libraries_in(trace ? (*trace)->getBuffer() : "");
  if (status != 0 || has(arguments, "--version") || !llvm::sys::fs::is_regular_file(output))
    return status;

  if (!passes_checks(output, libraries, is_program)) {
    std::filesystem::remove(output);
    return 1;
  }
  // Nothing is linked against a program, so it need not carry the names of its sources.
  return is_program ? run("objcopy", {"--remove-section", std::string(kFactsSection), "--", output})
                    : 0;
}

}  // namespace
}  // namespace pudica::peapods

int main(int argc, char** argv) {
  llvm::BumpPtrAllocator allocator;
  llvm::StringSaver saver(allocator);
  llvm::SmallVector<const char*> arguments(argv + 1, argv + argc);
  if (!llvm::cl::ExpandResponseFiles(saver, llvm::cl::TokenizeGNUCommandLine, arguments)) return 1;
  const std::filesystem::path home = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return pudica::peapods::link({arguments.begin(), arguments.end()}, home) == 0 ? 0 : 1;
}
