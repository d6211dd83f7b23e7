#include "cli/parser.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "base/nearest.h"

namespace onnxtrim {
namespace {

constexpr size_t kHelpColumn = 36;
constexpr size_t kHelpWidth = 100;

// As many to a line as fit.
std::string flowed(std::string line, const Words& terms) {
  std::string text;
  for (const std::string& term : terms) {
    if (line.size() + 2 + term.size() > kHelpWidth) text += std::exchange(line, "") + '\n';
    line += "  " + term;
  }
  return text + line + '\n';
}

}  // namespace

Parser::Parser(std::string name, std::string summary) : name_(std::move(name)), summary_(std::move(summary)) {
  start_group("About", Listing::NamesOnly);
  answer("-h,--help", "Print the short help", [this] { return help(false); });
  answer("--help-all", "Describe every flag", [this] { return help(true); });
}

void Parser::operand(std::string name, int least, int most, std::string help, Action act) {
  operands_.push_back({std::move(name), "", std::move(help), least, most, std::move(act)});
}

void Parser::path(std::string name, std::string help, std::string& into) {
  operand(std::move(name), 1, 1, std::move(help), [&into](const Words& given) { into = given.back(); });
}

void Parser::start_group(std::string title, Listing listing) {
  current_group_ = std::ranges::find(groups_, title, &Group::title) - groups_.begin();
  if (current_group_ == groups_.size()) groups_.push_back({std::move(title), listing});
}

void Parser::flag(std::string name, std::string help, std::function<void()> act) {
  words(std::move(name), "", 0, 0, std::move(help), [act = std::move(act)](const Words& /*none*/) { act(); });
}

void Parser::words(std::string name, std::string syntax, int least, int most, std::string help, Action act) {
  groups_[current_group_].flags.push_back(
      {std::move(name), std::move(syntax), std::move(help), least, most, std::move(act)});
}

void Parser::answer(std::string name, std::string help, std::function<std::string()> text) {
  groups_[current_group_].flags.push_back(
      {.name = std::move(name), .help = std::move(help), .answer = std::move(text)});
}

bool Parser::was_given(std::string_view name) const {
  return std::ranges::any_of(given_, [&](const Argument* flag) { return flag->long_name() == name; });
}

void Parser::refuse_together(std::string_view one, std::string_view other) const {
  if (was_given(one) && was_given(other)) fail(ErrorKind::InvalidOption, "give {} or {}, not both", one, other);
}

// By its letter, its long name, or a beginning of that which no other has.
const Parser::Argument& Parser::find_flag(std::string_view typed) const {
  std::vector<std::string_view> all, completions;
  const Argument* completed = nullptr;
  for (const Group& group : groups_) {
    for (const Argument& flag : group.flags) {
      if (flag.long_name() == typed || flag.name.starts_with(std::string(typed) + ',')) return flag;
      all.push_back(flag.long_name());
      if (!flag.long_name().starts_with(typed)) continue;
      completions.push_back(flag.long_name());
      completed = &flag;
    }
  }
  if (completed == nullptr) fail(ErrorKind::InvalidOption, "there is no flag {}{}", typed, did_you_mean(typed, all));
  if (completions.size() > 1) fail(ErrorKind::InvalidOption, "{} could be {}", typed, fmt::join(completions, " or "));
  return *completed;
}

// Gives every flag its long name, and notes it. A flag that answers ends the list.
Words Parser::spelled_out(const Words& arguments) {
  Words spelled;
  for (auto word = arguments.begin(); word != arguments.end(); ++word) {
    if (*word == "--") {
      // After a flag's words, CLI11 would take a single one for the end of those.
      const auto is_flag = [](const std::string& earlier) { return earlier.starts_with("--"); };
      const auto last_flag = std::find_if(spelled.rbegin(), spelled.rend(), is_flag);
      const bool is_open = last_flag != spelled.rend() && *last_flag != "--" && given_.back()->most == kAnyNumber;
      if (is_open) spelled.emplace_back("--");
      spelled.insert(spelled.end(), word, arguments.end());
      break;
    }
    // A shape may start with -1.
    if (word->size() < 2 || word->front() != '-' || std::isdigit(static_cast<unsigned char>((*word)[1])) != 0) {
      spelled.push_back(*word);
      continue;
    }
    const size_t equals = std::min(word->find('='), word->size());
    const Argument& flag = *given_.emplace_back(&find_flag(std::string_view(*word).substr(0, equals)));
    if (flag.answer) break;
    const bool has_value = equals < word->size();
    if (has_value && flag.most == 0) fail(ErrorKind::InvalidOption, "{} takes no value", flag.long_name());
    spelled.push_back(std::string(flag.long_name()) + word->substr(equals));
    if (has_value && flag.most == kAnyNumber) spelled.emplace_back("--");  // It takes that one word only.
  }
  return spelled;
}

void Parser::run_actions(const Words& arguments) const {
  CLI::App app;
  app.set_help_flag();
  app.allow_windows_style_options(false);
  const auto add = [&](const Argument& argument) {
    const auto callback = [&argument](Words given) {
      if (argument.least == 0 && argument.name.starts_with('-')) std::erase(given, "");
      argument.act(given);
      return true;
    };
    const std::string_view name = argument.long_name();  // CLI11 takes one word.
    return app.add_option(std::string(name.substr(0, name.find('.'))), callback)
        ->expected(argument.least, argument.most);
  };
  // CLI11 gives an operand only as many words as it expects at least, unless it allows extra ones.
  for (const Argument& operand : operands_) {
    CLI::Option* option = add(operand)->expected(std::max(operand.least, 1), operand.most);
    option->required(operand.least > 0)->allow_extra_args(operand.most > 1);
  }
  for (const Group& group : groups_) {
    for (const Argument& flag : group.flags) {
      if (std::ranges::count(given_, &flag) == 0) continue;
      if (flag.most == 0) {
        app.add_flag_callback(std::string(flag.long_name()), [&flag] { flag.act({}); });
      } else {
        add(flag)->multi_option_policy(flag.most > 1 ? CLI::MultiOptionPolicy::TakeAll
                                                     : CLI::MultiOptionPolicy::TakeLast);
      }
    }
  }
  try {
    app.parse(Words(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::ParseError& error) {
    fail(ErrorKind::InvalidOption, "{}", error.what());
  }
}

Request Parser::parse(const Words& arguments) {
  const Words spelled = spelled_out(arguments);
  if (!given_.empty() && given_.back()->answer) return Answer{given_.back()->answer()};
  run_actions(spelled);
  return request();
}

std::string Parser::help_row(std::string_view term, std::string_view meaning) {
  return fmt::format("  {:{}} {}\n", term, kHelpColumn - 3, meaning);
}

std::string Parser::help(bool describes_all) const {
  std::string usage, rows, names;
  for (const Argument& operand : operands_) {
    usage += operand.least > 0 ? ' ' + operand.name : " [" + operand.name + ']';
    rows += help_row(operand.name, operand.help);
  }
  for (size_t index = 1; index <= groups_.size(); ++index) {
    const auto& [title, listing, flags] = groups_[index % groups_.size()];
    if (describes_all || listing == Listing::Described) {
      rows += title + ":\n";
      for (const Argument& flag : flags) rows += help_row(flag.term(), flag.help);
    } else {
      Words terms;
      for (const Argument& flag : flags) terms.push_back(flag.term());
      names += flowed(title + ':', terms);
    }
  }
  return fmt::format("{}\nUsage: {}{} [flags]\n{}{}{}{}", summary_, name_, usage, rows, names.empty() ? "" : "\n",
                     names, footer_);
}

}  // namespace onnxtrim
