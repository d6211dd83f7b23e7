#include "base/nearest.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <utility>

namespace onnxtrim {
namespace {

constexpr size_t kLongestName = 256;  // The work grows with its square.
constexpr size_t kShortestPart = 3;

// Case and the kind of dash are the commonest slips, so they cost nothing.
std::string folded(std::string_view name) {
  std::string text(name);
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return c == '-' ? '_' : std::tolower(c); });
  return text;
}

// Letters to insert, delete, replace or swap with a neighbour.
size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> two_back(b.size() + 1), previous(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (size_t i = 1; i <= a.size(); ++i) {
    std::swap(two_back, previous);
    std::swap(previous, row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        row[j] = std::min(row[j], two_back[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string_view> nearest(std::string_view typed, std::span<const std::string> names) {
  if (typed.size() > kLongestName) return std::nullopt;
  const std::string wanted = folded(typed);
  std::optional<std::string_view> best;
  size_t least = kLongestName;
  for (const std::string& name : names) {
    if (name.size() > kLongestName) continue;
    const std::string candidate = folded(name);
    const size_t distance = edit_distance(wanted, candidate);
    const bool is_part = wanted.size() >= kShortestPart && candidate.find(wanted) != std::string::npos;
    if (distance >= least || (!is_part && 3 * distance > std::max(wanted.size(), candidate.size()))) continue;
    least = distance;
    best = name;
  }
  return best;
}

}  // namespace onnxtrim
