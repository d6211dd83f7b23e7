#include "ops/einsum.h"

#include <algorithm>
#include <map>
#include <string>

namespace onnxtrim {
namespace {

constexpr std::string_view kEllipsis = "...";

int64_t letter_count(std::string_view term) { return std::ssize(term) - std::ranges::count(term, '.'); }

std::optional<Ints> labels_of(std::string_view term, int64_t covered) {
  Ints labels;
  while (!term.empty()) {
    if (term.starts_with(kEllipsis)) {
      for (; covered > 0; --covered) labels.push_back(-covered);
      term.remove_prefix(kEllipsis.size());
      continue;
    }
    const char letter = term[0];
    if ((letter < 'a' || letter > 'z') && (letter < 'A' || letter > 'Z')) return std::nullopt;
    labels.push_back(letter);
    term.remove_prefix(1);
  }
  return covered == 0 ? std::optional(labels) : std::nullopt;
}

}  // namespace

std::optional<Equation> equation_of(Node einsum) {
  std::string text(einsum.string_attribute("equation", ""));
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::string terms = text.substr(0, arrow) + ",";
  if (std::ranges::count(terms, ',') != std::ssize(einsum.inputs())) return std::nullopt;

  Equation equation;
  std::map<int64_t, int> occurrences;
  int64_t most_covered = 0;
  size_t start = 0;
  for (const Value input : einsum.inputs()) {
    const auto term = std::string_view(terms).substr(start, terms.find(',', start) - start);
    start += term.size() + 1;
    const int64_t covered = input.rank() - letter_count(term);
    const auto labels = labels_of(term, covered);
    if (!labels) return std::nullopt;
    most_covered = std::max(most_covered, covered);
    for (const int64_t label : *labels) ++occurrences[label];
    equation.inputs.push_back(*labels);
  }

  if (arrow == std::string::npos) {
    // Runtimes sort capital letters differently.
    if (std::ranges::any_of(text, [](char letter) { return letter >= 'A' && letter <= 'Z'; })) return std::nullopt;
    for (const auto& [label, count] : occurrences) {
      if (label < 0 || count == 1) equation.output.push_back(label);
    }
    return equation;
  }
  const auto output = labels_of(std::string_view(text).substr(arrow + 2), most_covered);
  if (!output || !std::ranges::all_of(*output, [&](int64_t label) { return occurrences.erase(label) == 1; })) {
    return std::nullopt;
  }
  equation.output = *output;
  return equation;
}

}  // namespace onnxtrim
