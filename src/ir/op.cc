#include "ir/op.h"

#include <algorithm>
#include <array>

namespace onnxtrim {
namespace {

struct OpInfo {
  std::string_view name;
  int since = 0;
  unsigned traits = 0;
};

constexpr int kFirstNamed = static_cast<int>(Op::Abs);

#define ONNXTRIM_OP_INFO(name, since, traits) {#name, since, traits},
constexpr std::array<OpInfo, kOpCount> kOps = {{{}, {}, {}, ONNXTRIM_OPS(ONNXTRIM_OP_INFO)}};
#undef ONNXTRIM_OP_INFO

static_assert(std::ranges::is_sorted(kOps, {}, &OpInfo::name));

}  // namespace

Op find_op(std::string_view op_type, int opset) {
  const auto found = std::ranges::lower_bound(kOps.begin() + kFirstNamed, kOps.end(), op_type, {}, &OpInfo::name);
  if (found == kOps.end() || found->name != op_type || opset < found->since || opset > kNewestOpset) return Op::Unknown;
  return static_cast<Op>(found - kOps.begin());
}

std::string_view name_of(Op op) { return kOps[static_cast<size_t>(op)].name; }
int first_opset(Op op) { return kOps[static_cast<size_t>(op)].since; }
bool has_trait(Op op, unsigned traits) { return (kOps[static_cast<size_t>(op)].traits & traits) != 0; }

}  // namespace onnxtrim
