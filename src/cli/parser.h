#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/arguments.h"

namespace onnxtrim {

using Words = std::vector<std::string>;

constexpr int kAnyNumber = 1 << 20;

// How --help shows a group of flags. --help-all describes every one.
enum class Listing : uint8_t { Described, NamesOnly };

// One command's syntax and help, with the habits of Python's argparse. A subclass declares its arguments in its
// constructor.
class Parser {
 public:
  Parser(std::string name, std::string summary);
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  virtual ~Parser() = default;

  // Throws InvalidOption on bad usage.
  Request parse(const Words& arguments);

  // A line of the help.
  static std::string help_row(std::string_view term, std::string_view meaning);

 protected:
  using Action = std::function<void(const Words&)>;

  virtual Request request() = 0;

  void operand(std::string name, int least, int most, std::string help, Action act);
  void path(std::string name, std::string help, std::string& into);

  // Flags belong to the group that was started last.
  void start_group(std::string title, Listing listing = Listing::Described);
  void flag(std::string name, std::string help, std::function<void()> act);
  // A flag that takes from `least` to `most` words each time it is given.
  void words(std::string name, std::string syntax, int least, int most, std::string help, Action act);
  // A flag that prints some text instead, and needs no operands.
  void answer(std::string name, std::string help, std::function<std::string()> text);
  void set_footer(std::string text) { footer_ = std::move(text); }

  // Of a flag by its long name, from the time that actions run.
  bool was_given(std::string_view name) const;
  void refuse_together(std::string_view one, std::string_view other) const;

  // Those that several commands have.
  void add_size_flags(Options& options);
  void add_edit_flags(Options& options);
  void add_runs_operand(std::string help, CheckRequest& check);
  void add_check_flags(CheckRequest& check);

 private:
  struct Argument {
    std::string name;  // "INPUT", "--exact" or "-q,--quiet".
    std::string syntax, help;
    int least = 0, most = 0;
    Action act;
    std::function<std::string()> answer;

    std::string_view long_name() const { return std::string_view(name).substr(name.find(',') + 1); }
    std::string term() const { return syntax.empty() ? name : name + ' ' + syntax; }
  };
  struct Group {
    std::string title;
    Listing listing = Listing::Described;
    std::vector<Argument> flags;
  };

  const Argument& find_flag(std::string_view typed) const;
  Words spelled_out(const Words& arguments);
  void run_actions(const Words& arguments) const;
  std::string help(bool describes_all) const;

  std::string name_, summary_, footer_;
  std::vector<Argument> operands_;
  std::vector<Group> groups_;  // The first has the flags that ask for help.
  size_t current_group_ = 0;
  std::vector<const Argument*> given_;
};

}  // namespace onnxtrim
