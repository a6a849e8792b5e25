#include "capture/stalls/cubin.h"

#include <algorithm>
#include <cstring>
#include <iterator>

namespace utilyze::capture {
namespace {

constexpr std::size_t kMaxFunctions = 1U << 17U;
constexpr std::size_t kMaxRelocations = 1U << 18U;

std::string_view bytes_from(std::string_view bytes, std::uint64_t offset) {
  return bytes.substr(std::min<std::uint64_t>(offset, bytes.size()));
}

template <class Entry>
std::optional<Entry> entry_at(std::string_view table, std::uint64_t index) {
  if (index >= table.size() / sizeof(Entry)) {
    return std::nullopt;
  }
  Entry entry{};
  std::memcpy(&entry, &table[index * sizeof entry], sizeof entry);
  return entry;
}

template <class Entry>
void add_relocations(std::string_view table, std::string_view symbols,
                     std::map<std::uint64_t, Relocation>& out) {
  for (std::size_t index = 0; index < kMaxRelocations; ++index) {
    const auto entry = entry_at<Entry>(table, index);
    if (!entry) {
      return;
    }
    if (const auto symbol = entry_at<Elf64_Sym>(symbols, ELF64_R_SYM(entry->r_info))) {
      Relocation& added = out[entry->r_offset] = {{symbol->st_shndx, symbol->st_value}};
      if constexpr (requires { entry->r_addend; }) {
        added.target.offset += static_cast<std::uint64_t>(entry->r_addend);
      } else {
        added.adds_to_stored = true;
      }
    }
  }
}

}  // namespace

std::string_view string_at(std::string_view table, std::uint64_t offset, std::size_t limit) {
  const std::string_view rest = bytes_from(table, offset).substr(0, limit);
  const std::size_t end = rest.find('\0');
  return rest.substr(0, end == std::string_view::npos ? 0 : end);
}

Cubin::Cubin(std::string_view bytes) : bytes_(bytes) {
  const auto header = entry_at<Elf64_Ehdr>(bytes, 0);
  if (!header || !bytes.starts_with(ELFMAG) || header->e_ident[EI_CLASS] != ELFCLASS64 ||
      header->e_ident[EI_DATA] != ELFDATA2LSB || header->e_shentsize != sizeof(Elf64_Shdr)) {
    return;
  }
  for (std::size_t index = 0; index < header->e_shnum; ++index) {
    sections_.push_back(
        entry_at<Elf64_Shdr>(bytes_from(bytes, header->e_shoff), index).value_or(Elf64_Shdr{}));
  }
  section_names_ = content(header->e_shstrndx);
  if (const std::size_t symbols = number_of(".symtab"); symbols < sections_.size()) {
    symbols_ = content(symbols);
    read_functions(content(sections_[symbols].sh_link));
  }
}

std::string_view Cubin::content(std::size_t section) const {
  return section < sections_.size() && sections_[section].sh_type != SHT_NOBITS
             ? bytes_from(bytes_, sections_[section].sh_offset)
                   .substr(0, sections_[section].sh_size)
             : std::string_view();
}

std::size_t Cubin::number_of(std::string_view name) const {
  const auto found = std::ranges::find_if(sections_, [&](const Elf64_Shdr& section) {
    return string_at(section_names_, section.sh_name, name.size() + 1) == name;
  });
  return static_cast<std::size_t>(found - sections_.begin());
}

void Cubin::read_functions(std::string_view names) {
  // Damaged symbols may all name one long string, so the bytes that are read of names are limited.
  std::size_t allowance = 4 * names.size();
  for (std::size_t index = 0; starts_.size() < kMaxFunctions; ++index) {
    const auto symbol = entry_at<Elf64_Sym>(symbols_, index);
    if (!symbol) {
      break;
    }
    if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF) {
      const std::string_view rest = bytes_from(names, symbol->st_name).substr(0, allowance);
      const std::string_view name = rest.substr(0, rest.find('\0'));
      allowance -= name.size();
      starts_.push_back({symbol->st_shndx, symbol->st_value});
      functions_.try_emplace(name, Function{starts_.back(), symbol->st_size});
    }
  }
  std::ranges::sort(starts_);
}

std::string_view Cubin::section(std::string_view name) const { return content(number_of(name)); }

std::map<std::uint64_t, Relocation> Cubin::relocations(std::string_view name) const {
  std::map<std::uint64_t, Relocation> all;
  const auto table_of = [this, target = number_of(name)](std::uint32_t type) {
    const auto found = std::ranges::find_if(sections_, [&](const Elf64_Shdr& section) {
      return section.sh_type == type && section.sh_info == target;
    });
    return content(static_cast<std::size_t>(found - sections_.begin()));
  };
  add_relocations<Elf64_Rel>(table_of(SHT_REL), symbols_, all);
  add_relocations<Elf64_Rela>(table_of(SHT_RELA), symbols_, all);
  return all;
}

std::optional<CodeAddress> Cubin::address_of(std::string_view function,
                                             std::uint64_t offset) const {
  const auto found = functions_.find(function);
  if (found == functions_.end() || offset >= found->second.bytes) {
    return std::nullopt;
  }
  return CodeAddress{found->second.start.section, found->second.start.offset + offset};
}

CodeAddress Cubin::function_start(CodeAddress address) const {
  const auto next = std::ranges::upper_bound(starts_, address);
  return std::max(next == starts_.begin() ? CodeAddress{} : *std::prev(next),
                  CodeAddress{address.section, 0});
}

std::size_t Cubin::bytes() const {
  constexpr std::size_t kBytesPerFunction = 128;
  return sections_.capacity() * sizeof(Elf64_Shdr) + starts_.size() * kBytesPerFunction;
}

}  // namespace utilyze::capture
