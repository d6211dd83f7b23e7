#include "ir/describe.h"

#include <fmt/core.h>

namespace onnxtrim {

std::string describe(Node node) {
  if (node.is(Op::Boundary)) return fmt::format("the graph '{}'", node->graph->name);
  if (!node->name.empty()) return fmt::format("{} node '{}'", node.op_type(), node->name);
  if (node.output() && !node.output()->name.empty())
    return fmt::format("the {} node that makes '{}'", node.op_type(), node.output()->name);
  return fmt::format("a {} node", node.op_type());
}

std::string describe(Value value) { return fmt::format("the tensor '{}'", value->name); }

}  // namespace onnxtrim
