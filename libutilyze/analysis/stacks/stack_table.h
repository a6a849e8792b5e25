// Puts the frames of all traces into a profile's tree of stacks, and tells the user's from the
// rest.
#pragma once

#include <utilyze/records.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/stacks/symbolizer.h"
#include "analysis/steps/frame_roles.h"
#include "profile/profile.h"
#include "report/code_owner.h"

namespace utilyze::analysis {

class StackTable {
 public:
  /// `own` is as for CodeOwner.
  StackTable(Stacks& stacks, std::string_view own) : stacks_(stacks), owner_(own) {}

  /// Numbers what a frame says, apart from its id and its parent.
  std::uint32_t describe(const Frame& frame);

  /// The stack that is `parent` with a described frame inside. `kernel` is the mangled name of the
  /// kernel that it leads to, if any: nvcc gives that name to a function that only launches it.
  StackId push(StackId parent, std::uint32_t description, std::string_view kernel);

  /// Adds an operator that a compiler has named. It divides the user's line, if there is one.
  StackId push_operator(StackId parent, std::string_view name);

  /// Whether the stack is a node of autograd, or lies within one.
  [[nodiscard]] bool is_backward(StackId stack) const { return inherited_[stack].is_backward; }
  [[nodiscard]] const StackRole& role(StackId stack) const { return inherited_[stack].role; }
  /// Whether any frame of the stack is a call in a program, and not only a layer or autograd's
  /// node.
  [[nodiscard]] bool has_source(StackId stack) const { return inherited_[stack].has_source; }
  /// Whether a framework that keeps a pool of device memory has been seen.
  [[nodiscard]] bool has_pool() const { return has_pool_; }

  /// What a described frame says, as the trace gave it. The place lives as long as the table.
  [[nodiscard]] const SourceLine& place(std::uint32_t description) const {
    return descriptions_[description].description->at;
  }
  [[nodiscard]] std::uint32_t count(std::uint32_t description) const {
    return descriptions_[description].description->instances;
  }
  [[nodiscard]] const CodeOwner& owner() const { return owner_; }

  /// About the user's binaries whose lines are missing.
  [[nodiscard]] std::vector<NoticeRow> notices() const;

 private:
  struct Description {
    FrameKind kind = FrameKind::kSource;
    SourceLine at;
    std::uint64_t address = 0;
    std::string build_id;
    std::string layer_name;
    std::uint32_t instances = 0;

    friend auto operator<=>(const Description&, const Description&) = default;
  };

  /// A frame as it is shown. A native one gives several if functions are inlined.
  struct Resolved {
    std::uint32_t place = 0;
    bool is_users = false;
    std::string linkage_name{};
  };

  struct Described {
    const Description* description = nullptr;
    std::vector<Resolved> frames{};  // Empty until it is used.
  };

  /// What a frame passes on to those within it.
  struct Inherited {
    bool is_backward = false;
    bool in_command = false;  ///< The program was given as text, with python -c.
    bool has_source = false;
    bool in_cell_magic = false;  ///< IPython runs a cell that begins with %%.
    bool has_layers = false;     ///< The trace names its layers.
    bool calls_module = false;   ///< No forward() has begun since a module was called.
    bool may_recompute = false;  ///< No layer has been entered since autograd's node.
    bool in_checkpoint = false;  ///< Within PyTorch's activation checkpointing.
    StackRole role{};
  };

  std::vector<Resolved> resolve(const Description& frame);
  StackId child(StackId parent, std::uint32_t place, bool is_users, bool is_backward);
  StackId enter_layer(StackId parent, Layer layer, std::uint32_t instances, bool is_named);
  std::uint32_t place_in_cell(StackId parent, std::uint32_t place);

  Stacks& stacks_;
  CodeOwner owner_;
  Symbolizer symbolizer_;
  std::map<Description, std::uint32_t> description_numbers_;
  std::vector<Described> descriptions_;
  std::vector<Inherited> inherited_{Inherited{}};  // By stack.
  bool has_pool_ = false;
};

}  // namespace utilyze::analysis
