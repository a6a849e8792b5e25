// The sections, functions and relocations of a GPU module, which is an ELF file.
#pragma once

#include <elf.h>

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

namespace utilyze::capture {

/// Each kernel has a section of its own, and all sections begin at 0.
struct CodeAddress {
  std::uint32_t section = 0;
  std::uint64_t offset = 0;

  friend auto operator<=>(const CodeAddress&, const CodeAddress&) = default;
};

struct Relocation {
  CodeAddress target{};
  bool adds_to_stored = false;  ///< The number that it replaces is an offset from `target`.
};

/// The string that begins at `offset`. Empty unless it ends within `limit` bytes.
std::string_view string_at(std::string_view table, std::uint64_t offset, std::size_t limit);

/// It takes any bytes, which must outlive it. What is damaged in them is missing.
class Cubin {
 public:
  explicit Cubin(std::string_view bytes);

  [[nodiscard]] std::string_view section(std::string_view name) const;
  /// By their offset in that section.
  [[nodiscard]] std::map<std::uint64_t, Relocation> relocations(std::string_view name) const;

  [[nodiscard]] std::optional<CodeAddress> address_of(std::string_view function,
                                                      std::uint64_t offset) const;
  /// Where the innermost function around `address` begins. A kernel holds those that it calls.
  [[nodiscard]] CodeAddress function_start(CodeAddress address) const;

  /// About how much memory it takes.
  [[nodiscard]] std::size_t bytes() const;

 private:
  struct Function {
    CodeAddress start{};
    std::uint64_t bytes = 0;
  };

  [[nodiscard]] std::string_view content(std::size_t section) const;
  [[nodiscard]] std::size_t number_of(std::string_view name) const;
  void read_functions(std::string_view names);

  std::string_view bytes_;
  std::vector<Elf64_Shdr> sections_;
  std::string_view section_names_;
  std::string_view symbols_;
  std::map<std::string_view, Function> functions_;
  std::vector<CodeAddress> starts_;  // Ascending.
};

}  // namespace utilyze::capture
