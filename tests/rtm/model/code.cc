#include "rtm/model/code.h"

#include <elf.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <stdexcept>

namespace pudica::rtm {
namespace {

constexpr uint8_t kBreakpoint = 0xcc;

template <typename T>
std::vector<T> read_array(std::ifstream& file, uint64_t offset, size_t bytes) {
  std::vector<T> array(bytes / sizeof(T));
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(array.data()), static_cast<std::streamsize>(bytes));
  if (!file) throw std::runtime_error("cannot read the program's symbols");
  return array;
}

}  // namespace

Code::Code(pid_t pid, const leak::ProcessMemory& memory) : memory_(memory) {
  const std::string link = "/proc/" + std::to_string(pid) + "/exe";
  const std::vector<leak::Mapping> mappings = memory.mappings();
  const auto first = std::ranges::find(mappings, std::filesystem::read_symlink(link).string(),
                                       &leak::Mapping::file);
  if (first == mappings.end()) throw std::runtime_error("cannot find the program in its memory");
  std::tie(load_bias_, entry_point_) = read_symbols(*first);
}

void Code::find_engines() {
  const std::vector<leak::Mapping> mappings = memory_.mappings();
  const auto runtime = std::ranges::find_if(mappings, [](const leak::Mapping& mapping) {
    return mapping.file.find("/libpudica-pod.so") != std::string::npos;
  });
  if (runtime != mappings.end()) read_symbols(*runtime);

  std::vector<std::string> names{"pudica_portable_code", "pudica_avx512_code", "pudica_avx2_code"};
  if (runs_pods()) names = {"pudica_pod_code"};
  for (const std::string& name : names) {
    std::vector<uint64_t>& engine = engines_.emplace_back();
    const uint64_t end = symbol(name + "_end");
    for (uint64_t address = symbol(name); address < end; address = at(address).next()) {
      engine.push_back(address);
      if (at(address).is_rtm()) plant(address);
    }
  }
}

std::pair<uint64_t, uint64_t> Code::read_symbols(const leak::Mapping& first) {
  std::ifstream file(first.file, std::ios::binary);
  const Elf64_Ehdr header = read_array<Elf64_Ehdr>(file, 0, sizeof(Elf64_Ehdr)).front();
  const uint64_t bias = header.e_type == ET_EXEC ? 0 : first.begin;
  const auto sections =
      read_array<Elf64_Shdr>(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_SYMTAB) continue;
    const Elf64_Shdr& strings = sections.at(table.sh_link);
    const auto names = read_array<char>(file, strings.sh_offset, strings.sh_size);
    for (const Elf64_Sym& entry : read_array<Elf64_Sym>(file, table.sh_offset, table.sh_size)) {
      const std::string_view name = &names.at(entry.st_name);
      if (name.starts_with("pudica_") && entry.st_shndx != SHN_UNDEF) {
        symbols_.emplace(name, bias + entry.st_value);
      }
    }
  }
  return {bias, bias + header.e_entry};
}

uint64_t Code::symbol(const std::string& name) const {
  const auto found = symbols_.find(name);
  if (found == symbols_.end()) {
    throw std::runtime_error("the program has no symbol " + name + "; is it stripped?");
  }
  return found->second;
}

const Instruction& Code::at(uint64_t address) {
  const auto [entry, is_new] = instructions_.try_emplace(address);
  Instruction& instruction = entry->second;
  if (!is_new) return instruction;

  auto bytes = memory_.get<std::array<uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH>>(address);
  if (covered_.contains(address)) bytes[0] = covered_[address];
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes.data(), bytes.size(),
                                           &instruction.decoded,
                                           instruction.all_operands.data()))) {
    throw std::runtime_error("no instruction at offset " + std::to_string(in_file(address)));
  }
  instruction.address = address;
  return instruction;
}

const std::vector<uint64_t>& Code::engine_around(uint64_t address) const {
  return *std::ranges::find_if(
      engines_, [&](const auto& engine) { return std::ranges::binary_search(engine, address); });
}

bool Code::plant(uint64_t address) {
  if (covered_.contains(address)) return false;
  covered_[address] = memory_.get<uint8_t>(address);
  planted_ever_.insert(address);
  memory_.write(address, &kBreakpoint, 1);
  return true;
}

void Code::remove(uint64_t address) {
  memory_.write(address, &covered_.at(address), 1);
  covered_.erase(address);
}

}  // namespace pudica::rtm
