#include "common/completion.h"

#include <algorithm>
#include <iostream>
#include <vector>

namespace utilyze {
namespace {

// Bash splits --format=json into three words.
constexpr std::string_view kBashScript = R"sh(_utilyze() {
  local word words=()
  for word in "${COMP_WORDS[@]:1:COMP_CWORD}"; do
    [[ $word == = ]] || words+=("$word")
  done
  [[ ${COMP_WORDS[COMP_CWORD]} != = ]] || words+=('')
  mapfile -t COMPREPLY < <("${1/#\~/$HOME}" --complete "${words[@]}" 2>/dev/null)
  [[ ${COMP_WORDS[COMP_CWORD - 1]} != -- ]] || mapfile -t COMPREPLY < <(compgen -c -- "$2")
}
complete -o default -F _utilyze utilyze utilyze-report
)sh";

constexpr std::string_view kZshScript = R"sh(#compdef utilyze utilyze-report
_utilyze() {
  local -a found
  found=(${(f)"$(${~words[1]} --complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if [[ $words[CURRENT-1] == -- ]]; then
    _command_names -e
  else
    compadd -a found || _files
  fi
}
if [[ $funcstack[1] == _utilyze ]]; then _utilyze; else compdef _utilyze utilyze utilyze-report; fi
)sh";

constexpr std::string_view kFishScript = R"sh(function __utilyze_complete
    set -l words (commandline -opc)
    set -l last (commandline -ct)
    $words[1] --complete $words[2..] "$last" 2>/dev/null
end
complete -c utilyze -c utilyze-report -a '(__utilyze_complete)'
)sh";

using Words = std::vector<std::string>;

/// Help shows an option's choices as {a,b,c}.
Words choices_of(const CLI::Option& option) {
  const std::string type = option.get_type_name();
  const std::size_t open = type.find('{');
  return open == std::string::npos
             ? Words()
             : CLI::detail::split(type.substr(open + 1, type.find('}') - open - 1), ',');
}

Words candidates(const CLI::App& app, std::span<const std::string> before, bool wants_option) {
  if (std::ranges::find(before, "--") != before.end()) {
    return {};
  }
  const std::vector<const CLI::App*> commands = app.get_subcommands({});
  const auto named = std::ranges::find_if(commands, [&](const CLI::App* command) {
    return !before.empty() && command->get_name() == before.front();
  });
  const CLI::App& command = named != commands.end() ? **named : app;
  if (!before.empty() && before.back().starts_with('-')) {
    const CLI::Option* option = command.get_option_no_throw(before.back());
    if (option != nullptr && option->get_items_expected_min() > 0) {
      return choices_of(*option);
    }
  }
  Words words;
  for (const CLI::Option* option : command.get_options()) {
    if (wants_option && !option->get_lnames().empty() && !option->get_group().empty()) {
      words.push_back("--" + option->get_lnames().front());
    } else if (!wants_option && option->get_positional()) {
      std::ranges::copy(choices_of(*option), std::back_inserter(words));
    }
  }
  if (before.empty() || (before.size() == 1 && before.front() == "help")) {
    std::ranges::transform(commands, std::back_inserter(words),
                           [](const CLI::App* one) { return one->get_name(); });
  }
  return words;
}

}  // namespace

std::string_view completion_script(Shell shell) {
  return std::array{kBashScript, kZshScript, kFishScript}.at(static_cast<std::size_t>(shell));
}

bool answer_completion(const CLI::App& app, std::span<const std::string> arguments) {
  if (arguments.size() < 2 || arguments.front() != "--complete") {
    return false;
  }
  const std::string& typed = arguments.back();
  for (const std::string& word :
       candidates(app, arguments.subspan(1, arguments.size() - 2), typed.starts_with('-'))) {
    if (word.starts_with(typed)) {
      std::cout << word << '\n';
    }
  }
  return true;
}

}  // namespace utilyze
