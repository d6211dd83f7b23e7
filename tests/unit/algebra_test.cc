// Formulas are built twice, as Dims and as plain functions, and must agree at every size.
#include "symbolic/algebra.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <random>

namespace onnxtrim {
namespace {

using Sizes = std::array<int64_t, 3>;
using Number = std::optional<int64_t>;  // Nothing where the formula is undefined.

struct Formula {
  Dim dim;
  std::function<Number(const Sizes&)> at;
};

Number apply_to_numbers(int operation, int64_t a, int64_t b) {
  switch (operation) {
    case 0: return a + b;
    case 1: return a - b;
    case 2: return a * b;
    case 3: return std::min(a, b);
    case 4: return std::max(a, b);
    case 5: return a >= 0 && b >= 0 && (a == b || a == 1 || b == 1) ? Number(a == 1 ? b : a) : std::nullopt;
    default: break;
  }
  if (b == 0) return std::nullopt;
  const int64_t floor = b > 0 ? floor_quotient(a, b) : floor_quotient(-a, -b);
  switch (operation) {
    case 6: return floor;
    case 7: return a - (floor * b);
    case 8: return floor * b == a ? floor : floor + 1;
    default: return a / b;
  }
}

Dim apply_to_dims(int operation, Dim a, Dim b) {
  constexpr std::array<Dim (*)(Dim, Dim), 10> kOperations = {operator+, operator-, operator*, min,      max,
                                                             broadcast, floor_div, floor_mod, ceil_div, truncating_div};
  return kOperations.at(operation)(a, b);
}

// Evaluates the normal form as it stands, without any of the algebra's own rules.
Number evaluate(Dim dim, const Sizes& sizes) {
  int64_t total = dim.offset();
  if (!dim.is_symbolic()) return total;
  for (const Term& term : dim.terms()->terms) {
    int64_t part = term.coefficient;
    for (const Atom* atom : factors_of(term)) {
      Number value =
          atom->kind == AtomKind::Symbol ? sizes.at(atom->name[0] - 'a') : evaluate(atom->operands[0], sizes);
      constexpr std::array kOperationOfKind = {0, 6, 3, 4, 5};
      for (size_t i = 1; value && i < atom->operands.size(); ++i) {
        const Number next = evaluate(atom->operands[i], sizes);
        value = next ? apply_to_numbers(kOperationOfKind.at(static_cast<size_t>(atom->kind)), *value, *next) : next;
      }
      if (!value) return std::nullopt;
      part *= *value;
    }
    total += part;
  }
  return total;
}

class World {
 public:
  explicit World(unsigned seed = 0) : random_(seed) {}

  Algebra algebra;
  Dim a = algebra.symbol(SymbolKind::InputDim, 0, "a");
  Dim b = algebra.symbol(SymbolKind::InputDim, 0, "b");
  Dim c = algebra.symbol(SymbolKind::InputDim, 0, "c");

  int64_t below(int64_t end) { return static_cast<int64_t>(random_() % end); }

  Sizes sizes() {
    const auto size = [&] { return below(2) == 0 ? below(3) : below(14); };
    return {size(), size(), size()};
  }

  Formula formula(int depth) {
    if (depth == 0 || below(6) == 0) {
      const int64_t pick = below(5), number = below(9) - 2;
      if (pick < 3) return {std::array{a, b, c}.at(pick), [pick](const Sizes& sizes) { return sizes.at(pick); }};
      return {number, [number](const Sizes&) { return number; }};
    }
    const auto operation = static_cast<int>(below(10));
    const Formula left = formula(depth - 1), right = formula(operation >= 6 ? depth / 2 : depth - 1);
    return {apply_to_dims(operation, left.dim, right.dim), [=](const Sizes& sizes) {
              const Number x = left.at(sizes), y = right.at(sizes);
              return x && y ? apply_to_numbers(operation, *x, *y) : std::nullopt;
            }};
  }

 private:
  std::mt19937 random_;
};

// Returns whether there was anything to check.
bool expect_true_at(const Formula& first, const Formula& second, const Sizes& sizes) {
  const Number x = first.at(sizes), y = second.at(sizes);
  const Dim p = first.dim.resolved(), q = second.dim.resolved();
  if (!x || !y || !p.is_known()) return false;
  SCOPED_TRACE(p.to_string() + "  and  " + q.to_string());
  EXPECT_EQ(evaluate(p, sizes), x);
  EXPECT_TRUE(p.bounds().low <= *x && *x <= p.bounds().high);
  EXPECT_TRUE(!provably_at_least(p, q) || *x >= *y);
  EXPECT_TRUE(!provably_equal(p, q) || *x == *y);
  EXPECT_TRUE(!provably_different(p, q) || *x != *y);
  const auto quotient = exact_div(p, q);
  EXPECT_TRUE(!quotient || evaluate(*quotient, sizes).value_or(0) * *y == *x);
  return true;
}

TEST(Algebra, NormalFormsBoundsAndProofsHoldAtRandomSizes) {
  int checked = 0;
  for (unsigned seed = 0; seed < 20000 && !HasFailure(); ++seed) {
    World world(seed);
    const Formula first = world.formula(3), second = world.formula(2);
    for (int trial = 0; trial < 4; ++trial) checked += expect_true_at(first, second, world.sizes()) ? 1 : 0;
  }
  EXPECT_GT(checked, 10000);
}

TEST(Algebra, WhatFollowsFromTrueFactsIsTrue) {
  int checked = 0;
  for (unsigned seed = 0; seed < 20000 && !HasFailure(); ++seed) {
    World world(seed);
    const Sizes sizes = world.sizes();
    const Formula early = world.formula(3);
    for (int fact = 0; fact < 3; ++fact) {
      const Formula left = world.formula(2), right = world.formula(1);
      const Number x = left.at(sizes), y = right.at(sizes);
      if (!x || !y) continue;
      if (world.below(2) == 0) {
        world.algebra.assume_equal(left.dim, right.dim + (*x - *y));
      } else {
        world.algebra.assume_at_least(left.dim, right.dim + (*x - *y - world.below(2)));
      }
    }
    checked += expect_true_at(early, world.formula(2), sizes) ? 1 : 0;
  }
  EXPECT_GT(checked, 3000);
}

TEST(Algebra, BroadcastIsASemilatticeAndNotMax) {
  const World w;
  EXPECT_EQ(broadcast(broadcast(w.a, w.b), w.c), broadcast(w.a, broadcast(w.c, w.b)));
  EXPECT_EQ(broadcast(broadcast(w.a, w.b), w.a), broadcast(w.b, w.a));
  EXPECT_EQ(broadcast(1, w.a), w.a);
  EXPECT_EQ(broadcast(0, 1), Dim(0));
  EXPECT_FALSE(provably_at_least(broadcast(w.a, w.b), w.a));
}

TEST(Algebra, EqualFormulasAreOneObject) {
  const World w;
  EXPECT_EQ((w.a + w.b) * (w.a - w.b), w.a * w.a - w.b * w.b);
  EXPECT_EQ(floor_div(floor_div(w.a + 1, 2) + 1, 2), floor_div(w.a + 3, 4));
  EXPECT_EQ(exact_div(w.a * w.b * 6 + w.a * 6, w.b * 2 + 2), w.a * 3);
  EXPECT_EQ(min(w.a, w.a + w.b), w.a);
  EXPECT_EQ((w.a + w.b * 2 - 1).to_string(), "a + 2*b - 1");
}

TEST(Algebra, TruncationNeedsASign) {
  const World w;
  EXPECT_FALSE(truncating_div(w.a - 5, 2).is_known());
  EXPECT_EQ(truncating_div(-7, 2), Dim(-3));
  EXPECT_EQ(floor_mod(-7, 2), Dim(1));
}

TEST(Algebra, OverflowAndSizeGiveUnknown) {
  const World w;
  EXPECT_FALSE((Dim(kInt64Max) + 1).is_known());
  EXPECT_FALSE((w.a * kInt64Max * 2).is_known());
  Dim growing = w.a + w.b + w.c;
  for (int step = 0; step < 8; ++step) growing = growing * growing;
  EXPECT_FALSE(growing.is_known());
  EXPECT_FALSE(provably_equal(growing, growing));
}

TEST(Algebra, LearnsThroughAtoms) {
  World w;
  w.algebra.assume_at_least(floor_div(w.a - 3, 2) + 1, 1);
  EXPECT_EQ(w.a.bounds().low, 3);
  w.algebra.assume_equal(min(w.b, 512), w.b);
  EXPECT_EQ(min(w.b, 512), w.b);
  w.algebra.assume_equal(w.c * w.a, w.a * 4);
  EXPECT_EQ(w.c.resolved(), Dim(4));
}

TEST(Algebra, AnInnerScopeTeachesNothingAboutOuterSymbols) {
  World w;
  const Dim inner = w.algebra.symbol(SymbolKind::Size, 1);
  w.algebra.assume_at_least(inner, 1, 1);
  w.algebra.assume_equal(w.a, 4, 1);
  w.algebra.assume_equal(w.b, inner, 1);
  EXPECT_EQ(w.a.resolved(), w.a);
  EXPECT_EQ(inner.resolved(), w.b);
  EXPECT_TRUE(may_be_zero(w.b));
}

}  // namespace
}  // namespace onnxtrim
