// Scaled dot-product attention.
#include <array>

#include "rewrite/emit.h"
#include "rules/families.h"
#include "rules/value_range.h"
#include "rules/widening.h"

namespace onnxtrim {
namespace {

// Where(IsNaN(s), 0, s) -> s, for a Softmax s. The guard is there for rows that a mask of -inf hides wholly.
// Needs: float or double, and a finite mask. In float16, a finite mask plus a score can overflow.
Outcome drop_softmax_nan_guard(Rewriter& rw, Node where) {
  const Value weights = where.input(2);
  const Node softmax = weights.producer(Op::Softmax);
  if (!softmax || where.input(0).producer(Op::IsNaN).input(0) != weights || !never_widens(where.input(1), weights))
    return kNoMatch;
  if (bit_width(weights.element_type()) < 32) return rw.decline("the scores may overflow in this type");
  if (!range_of_scores(softmax.input(0)).is_finite()) return rw.decline("the mask may be infinite");
  return rw.replace(where, weights);
}

constexpr auto kRules = std::to_array<Rule>({
    {"drop_softmax_nan_guard",
     {Op::Where},
     drop_softmax_nan_guard,
     "Where(IsNaN(Softmax), 0, Softmax), with a finite mask -> Softmax",
     kRounds},
});

}  // namespace

std::span<const Rule> attention_rules() { return kRules; }

}  // namespace onnxtrim
