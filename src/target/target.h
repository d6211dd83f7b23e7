#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/checked.h"
#include "ir/model.h"
#include "onnx/node_schemas.h"

// What a converter or a runtime takes. docs/converters.md describes the file that it comes from.
namespace onnxtrim {

// The limits that a node can break, in the order in which they are checked.
enum class Limit : uint8_t { None, Operator, Rank, Type, Operand };

struct TensorLimits {
  int64_t min_rank = 0, max_rank = kInt64Max;
  std::optional<std::set<ElementType>> types;
  std::set<ElementType> without_types;

  // A type that is not known passes.
  bool allows(ElementType type) const;
};

// An operand is an attribute or an input. Some are the one in early opsets, and the other in late ones.
struct OperandLimits {
  using Scalar = std::variant<double, std::string>;

  std::string name;
  std::map<int, OperandPlace> places;  // By the opset from which each holds.
  bool must_be_absent = false, must_be_given = false, must_be_constant = false;
  bool must_be_symmetric = false;  // The two halves of the list are equal.
  // These hold for each element.
  std::optional<std::vector<Scalar>> values;
  std::optional<double> min, max;
  TensorLimits tensor;
};

struct OperatorLimits {
  TensorLimits tensors;
  std::vector<OperandLimits> operands;
  int64_t kept_axes = 0;                     // So many leading dims of the first input are also those of the result.
  bool must_be_inner = false;                // No result is an output of its graph.
  std::vector<OperatorLimits> alternatives;  // If there are any, a node must keep one of them too.
};

// Each is a standard operator's name, or `domain.Name`, or `domain.*`.
using OperatorNames = std::set<std::string, std::less<>>;

struct Target {
  std::string name, source, source_version;
  bool is_tested = false;

  std::optional<int> max_opset;
  int min_opset = 0;                   // A model below it is converted if it can be, and is not refused otherwise.
  std::optional<int> preferred_opset;  // A model below it rises to it if it can.
  bool needs_static_shapes = false;
  bool assumes_nonempty = false;  // Of batches and sequences; see Rewriter::is_nonempty().
  std::optional<OperatorNames> operators;
  OperatorNames without;
  TensorLimits tensors;
  std::map<std::string, OperatorLimits, std::less<>> limits;  // By standard operator.
  std::vector<std::string> skipped_rules, added_rules;

  // Whether it can refuse any node.
  bool limits_nodes() const;
  bool has(std::string_view domain, std::string_view op_type) const;
  bool has(Op op) const { return has("", name_of(op)); }
  bool has(ElementType type) const { return tensors.allows(type); }
  // This is kInt64Max where there is no limit.
  int64_t max_rank(Op op) const;
};

}  // namespace onnxtrim
