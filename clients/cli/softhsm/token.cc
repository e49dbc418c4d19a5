#include "cli/softhsm/token.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "shared/base/text.h"
#include "shared/secrets/input.h"

namespace pudica::cli::softhsm {
namespace {

constexpr std::string_view kTokenFile = "token.object";
constexpr std::string_view kDatabaseFile = "sqlite3.db";
constexpr uint64_t kTokenLabel = 0x80005349;
constexpr uint64_t kTokenSerial = 0x8000534a;
constexpr size_t kMaxObjectSize = size_t{1} << 20;
constexpr size_t kMaxEntries = 200000;  // Each object has a lock file beside it.

using Names = std::vector<std::string>;

Error no_token(std::string message) {
  return {Category::kInvalidArgument, "BAD_TOKEN", std::move(message)};
}

Result<Names> names_in(const std::string& folder) {
  Names names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; entry != end && !error;
       entry.increment(error)) {
    if (names.size() == kMaxEntries) {
      return no_token(cat(quote(folder), " has more than the limit of ", kMaxEntries,
                          " files; copy token.object and some of the objects to another folder"));
    }
    names.push_back(entry->path().filename());
  }
  if (error) return system_error(cat("cannot list ", quote(folder)), error.value());
  std::ranges::sort(names);
  return names;
}

// The file's bytes last only as long as `use` runs.
template <typename Use>
std::invoke_result_t<Use, ObjectFile> with_file(const std::string& folder, std::string_view name,
                                                const Use& use) {
  const std::string path = cat(folder, "/", name);
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    return damaged_file("it is no regular file");
  }
  const Secret bytes = PUDICA_TRY(read_secret_file(path, kMaxObjectSize));
  return use(PUDICA_TRY(ObjectFile::parse(bytes.view())));
}

template <typename Use>
std::invoke_result_t<Use, ObjectFile> with_token_file(const std::string& folder, const Use& use) {
  auto result = with_file(folder, kTokenFile, use);
  if (result.ok()) return result;
  Error error = result.error();
  error.message = cat("cannot open the token in '", printable(folder), "': ", error.message);
  return error;
}

std::string without_padding(std::string_view text) {
  return std::string(text.substr(0, text.find_last_not_of(std::string_view(" \0", 2)) + 1));
}

// nullopt if the folder is no token's.
Result<std::optional<TokenFolder>> token_at(const std::string& folder) {
  const Names names = PUDICA_TRY(names_in(folder));
  if (std::ranges::binary_search(names, kTokenFile)) {
    return with_token_file(folder, [&](const ObjectFile& file) {
      return Result<std::optional<TokenFolder>>(
          TokenFolder{folder, without_padding(file.bytes(kTokenLabel)),
                      without_padding(file.bytes(kTokenSerial))});
    });
  }
  if (!std::ranges::binary_search(names, kDatabaseFile)) return std::nullopt;
  return no_token(cat(quote(folder), " is a token of SoftHSM2's db backend, and only its file ",
                      "backend is read; import the keys' own files, or make new keys"));
}

std::string titles_of(const std::vector<TokenFolder>& tokens) {
  Names titles;
  for (const TokenFolder& token : tokens) {
    titles.push_back(cat(quote(token.label), " (serial ", printable(token.serial), ")"));
  }
  return alternatives(titles);
}

}  // namespace

Result<TokenFolder> find_token(const std::string& folder, const std::optional<std::string>& name) {
  std::vector<TokenFolder> tokens;
  std::optional<Error> unreadable;  // Another user's token need not be in the way of a named one.
  if (const std::optional<TokenFolder> own = PUDICA_TRY(token_at(folder))) {
    tokens.push_back(*own);
  } else {
    for (const std::string& entry : PUDICA_TRY(names_in(folder))) {
      const std::filesystem::path path = std::filesystem::path(folder) / entry;
      if (std::error_code ignored; !std::filesystem::is_directory(path, ignored)) continue;
      const Result<std::optional<TokenFolder>> inner = token_at(path);
      if (!inner.ok()) unreadable = inner.error();
      if (inner.ok() && *inner) tokens.push_back(**inner);
    }
  }
  std::vector<TokenFolder> chosen = tokens;
  std::erase_if(chosen, [&](const TokenFolder& token) {
    return name && token.label != *name && token.serial != *name;
  });
  if (chosen.size() > 1) {
    return no_token(
        cat(quote(folder), " holds several tokens; name one with --token: ", titles_of(chosen)));
  }
  if (unreadable && (!name || chosen.empty())) return *unreadable;
  if (!chosen.empty()) return chosen[0];
  if (!tokens.empty()) {
    return no_token(cat("no token is called ", quote(*name), "; give ", titles_of(tokens)));
  }
  return no_token(cat(quote(folder), " holds no SoftHSM2 token; give the folder that ",
                      "directories.tokendir names in softhsm2.conf"));
}

Result<Token> Token::open(const TokenFolder& folder, std::string_view pin) {
  const auto unlock = [&](const ObjectFile& file) { return TokenKey::unlock(file, pin); };
  return Token(folder.path, PUDICA_TRY(with_token_file(folder.path, unlock)));
}

Result<Names> Token::files() const {
  Names names = PUDICA_TRY(names_in(path_));
  std::erase_if(names, [](const std::string& name) {
    return !name.ends_with(".object") || name == kTokenFile;
  });
  return names;
}

Result<Object> Token::object(const std::string& file) const {
  return with_file(path_, file, [&](const ObjectFile& read) { return describe(read, key_); });
}

Result<Pkey> Token::private_key(const std::string& file) const {
  return with_file(path_, file, [&](const ObjectFile& read) { return private_key_in(read, key_); });
}

}  // namespace pudica::cli::softhsm
