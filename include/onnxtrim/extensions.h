#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onnxtrim {

// What the caller knows about operators that ONNX does not define. Only the thread that started the run asks.
class CustomOperators {
 public:
  virtual ~CustomOperators() = default;
  // Whether infer() is worth calling for this operator, at this version of its domain.
  virtual bool knows(const std::string& domain, const std::string& op_type, int64_t version) = 0;
  // Takes a serialized ModelProto of one node, whose inputs have types and whose small constants are initializers.
  // Returns it with the types of the node's outputs in value_info, or nothing.
  virtual std::optional<std::string> infer(const std::string& model) = 0;
};

// Two serialized FunctionProtos: the nodes to look for, and those to put in their place.
struct FunctionRule {
  std::string pattern, replacement;
};

// Rules that have been checked and prepared. They never change, so any number of runs may share them.
class RewriteRules;
// Both throw Error for a rule that makes no sense.
std::shared_ptr<const RewriteRules> make_rewrite_rules(const std::vector<FunctionRule>& rules);
// The file holds functions in ONNX text, each pattern followed by its replacement.
std::shared_ptr<const RewriteRules> read_rewrite_rules(const std::filesystem::path& path);

// Gets the serialized model each time the built-in rewrites have settled, and returns a new one, or nothing to end.
// What it throws ends the run and reaches the caller.
using CustomRewriter = std::function<std::optional<std::string>(const std::string& model)>;

// What the caller adds to a run. docs/extending.md describes each.
struct Extensions {
  std::vector<std::shared_ptr<const RewriteRules>> rules;  // Earlier ones are tried first.
  CustomRewriter rewriter;
  CustomOperators* operators = nullptr;  // Not owned.
};

}  // namespace onnxtrim
