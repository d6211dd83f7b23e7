#include "inspect/wording.h"

#include <fmt/format.h>

#include <array>
#include <bit>

#include "base/printable.h"

namespace onnxtrim {
namespace {

std::string with_unit(double amount, double step, std::span<const std::string_view> units) {
  size_t unit = 0;
  for (; amount >= step && unit + 1 < units.size(); ++unit) amount /= step;
  return fmt::format("{:.{}f}{}", amount, unit == 0 ? 0 : 1, units[unit]);
}

}  // namespace

std::string format_bytes(double bytes) {
  constexpr auto kUnits = std::to_array<std::string_view>({"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"});
  return with_unit(bytes, 1024, kUnits);
}

std::string format_count(double count) {
  constexpr auto kUnits = std::to_array<std::string_view>({"", "K", "M", "G", "T", "P", "E"});
  return with_unit(count, 1000, kUnits);
}

std::string counted(int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string listed(std::vector<std::string> items, size_t most) {
  if (items.size() > most) {
    items[most - 1] = fmt::format("{} more", items.size() - (most - 1));
    items.resize(most);
  }
  if (items.size() == 1) return items[0];
  return fmt::format("{} and {}", fmt::join(items.begin(), items.end() - 1, ", "), items.back());
}

std::string format_sizes(const Sizes& sizes) {
  constexpr size_t kLongest = 160;
  std::vector<std::string> parts;
  for (const auto& [name, size] : sizes) parts.push_back(fmt::format("{}={}", name, size));
  return abridged(fmt::format("{}", fmt::join(parts, ", ")), kLongest);
}

std::string format_type(const Declaration& declared) {
  std::string text(name_of(declared.element));
  if (declared.dims) {
    std::vector<std::string> dims;
    for (const DeclaredDim& dim : *declared.dims) {
      const std::string name = dim.name.empty() ? "?" : printable(dim.name);
      dims.push_back(dim.size >= 0 ? std::to_string(dim.size) : name);
    }
    text += fmt::format("[{}]", fmt::join(dims, ", "));
  }
  switch (declared.kind) {
    case TypeKind::Tensor: return text;
    case TypeKind::Sequence: return fmt::format("seq({})", text);
    case TypeKind::OptionalTensor: return fmt::format("optional({})", text);
    case TypeKind::OptionalSequence: return fmt::format("optional(seq({}))", text);
    case TypeKind::Other: return "other";
    default: return "unknown";
  }
}

std::string format_type(ElementType element, const Ints& dims) {
  return fmt::format("{}[{}]", name_of(element), fmt::join(dims, ", "));
}

std::string format_attribute(const Attribute& attribute) {
  constexpr size_t kLongestAttribute = 60;
  const auto text_of = []<class T>(const T& value) -> std::string {
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      return fmt::format("{}", value);
    } else if constexpr (std::is_same_v<T, Ints> || std::is_same_v<T, std::vector<float>> ||
                         std::is_same_v<T, std::vector<std::string>>) {
      return fmt::format("[{}]", fmt::join(value, ", "));
    } else if constexpr (std::is_same_v<T, Tensor>) {
      return format_type(value.type(), value.dims());
    } else {
      return "given";
    }
  };
  return abridged(printable(std::visit(text_of, attribute.value)), kLongestAttribute);
}

std::string abridged(std::string text, size_t most) {
  constexpr std::string_view kEllipsis = "...";
  if (text.size() <= most) return text;
  size_t end = most - kEllipsis.size();
  while (end > 0 && std::countl_one(static_cast<uint8_t>(text[end])) == 1) --end;
  return text.replace(end, std::string::npos, kEllipsis);
}

}  // namespace onnxtrim
