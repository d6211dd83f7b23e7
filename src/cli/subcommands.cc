#include "cli/subcommands.h"

#include <fmt/core.h>

#include <array>

namespace onnxtrim {
namespace {

constexpr int kDefaultRuns = 3;

class CheckParser final : public Parser {
 public:
  CheckParser(const std::string& name, const std::string& summary) : Parser(name, summary) {
    path("A", "The original model", original_);
    path("B", "The model that should do the same", other_);
    check_.options.runs = kDefaultRuns;
    add_runs_operand(fmt::format("The number of runs ({} if left out)", kDefaultRuns), check_);
    start_group("Options");
    add_check_flags(check_);
  }

 private:
  Request request() override { return CheckJob{original_, other_, check_}; }

  std::string original_, other_;
  CheckRequest check_;
};

class InfoParser final : public Parser {
 public:
  InfoParser(const std::string& name, const std::string& summary) : Parser(name, summary) {
    path("MODEL", "The model", model_);
    start_group("Options");
    add_size_flags(job_.options);
    flag("--json", "Print JSON, with formulas in full", [this] { job_.json = true; });
  }

 private:
  Request request() override {
    job_.model = model_;
    return job_;
  }

  std::string model_;
  InfoJob job_;
};

class DiffParser final : public Parser {
 public:
  DiffParser(const std::string& name, const std::string& summary) : Parser(name, summary) {
    path("A", "The earlier model", original_);
    path("B", "The later model", other_);
    start_group("Options");
    flag("--all", "List every entry, not only 50 of each kind", [this] { lists_all_ = true; });
    flag("--json", "Print JSON, with every entry", [this] { json_ = true; });
  }

 private:
  Request request() override { return DiffJob{original_, other_, json_, lists_all_}; }

  std::string original_, other_;
  bool json_ = false, lists_all_ = false;
};

// A new one needs a Parser, an entry below, an alternative of Request and a run() in command_line.cc.
struct Subcommand {
  std::string_view name, operands, summary;
  Request (*parse)(const Subcommand&, const Words&);
};

template <class SubcommandParser>
Request parse_with(const Subcommand& command, const Words& arguments) {
  return SubcommandParser(fmt::format("onnxtrim {}", command.name), std::string(command.summary)).parse(arguments);
}

constexpr auto kSubcommands = std::to_array<Subcommand>({
    {"check", "A B", "Runs two models and compares their outputs.", parse_with<CheckParser>},
    {"info", "MODEL", "Prints a model's inputs, outputs, operators and costs.", parse_with<InfoParser>},
    {"diff", "A B", "Lists the nodes and values in which two models differ.", parse_with<DiffParser>},
});

}  // namespace

std::optional<Request> parse_subcommand(const Words& arguments) {
  for (const Subcommand& command : kSubcommands) {
    if (!arguments.empty() && arguments[0] == command.name)
      return command.parse(command, Words(arguments.begin() + 1, arguments.end()));
  }
  return std::nullopt;
}

std::string describe_subcommands() {
  std::string text;
  for (const auto& [name, operands, summary, parse] : kSubcommands)
    text += Parser::help_row(fmt::format("onnxtrim {} {}", name, operands), summary);
  return text;
}

}  // namespace onnxtrim
