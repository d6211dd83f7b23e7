#include "tensor/element_type.h"

#include <array>
#include <limits>

#include "base/checked.h"

namespace onnxtrim {
namespace {

enum class Family : uint8_t { Other, Float, Signed, Unsigned, Bool };

struct Traits {
  std::string_view name;
  int bits = 0;
  Family family = Family::Other;
};

constexpr auto kTraits = std::to_array<Traits>({
    {"undefined"},
    {"float", 32, Family::Float},
    {"uint8", 8, Family::Unsigned},
    {"int8", 8, Family::Signed},
    {"uint16", 16, Family::Unsigned},
    {"int16", 16, Family::Signed},
    {"int32", 32, Family::Signed},
    {"int64", 64, Family::Signed},
    {"string"},
    {"bool", 8, Family::Bool},
    {"float16", 16, Family::Float},
    {"double", 64, Family::Float},
    {"uint32", 32, Family::Unsigned},
    {"uint64", 64, Family::Unsigned},
    {"complex64", 64},
    {"complex128", 128},
    {"bfloat16", 16, Family::Float},
    {"float8e4m3fn", 8},
    {"float8e4m3fnuz", 8},
    {"float8e5m2", 8},
    {"float8e5m2fnuz", 8},
    {"uint4", 4},
    {"int4", 4},
    {"float4e2m1", 4},
    {"float8e8m0", 8},
    {"uint2", 2},
    {"int2", 2},
    {"float6e2m3", 6},
    {"float6e3m2", 6},
});

const Traits& traits(ElementType type) {
  const auto index = static_cast<size_t>(type);
  return kTraits[index < kTraits.size() ? index : 0];
}

}  // namespace

std::string_view name_of(ElementType type) { return traits(type).name; }
int bit_width(ElementType type) { return traits(type).bits; }
int byte_width(ElementType type) { return bit_width(type) / 8; }
int64_t packed_size(ElementType type, int64_t count) { return ((count * bit_width(type)) + 7) / 8; }

bool is_float(ElementType type) { return traits(type).family == Family::Float; }
bool is_integer(ElementType type) {
  return traits(type).family == Family::Signed || traits(type).family == Family::Unsigned;
}
bool is_computable(ElementType type) { return traits(type).family != Family::Other && type != ElementType::UInt64; }

IntegerRange integer_range(ElementType type) {
  const int bits = bit_width(type);
  switch (traits(type).family) {
    case Family::Signed: return {kInt64Min >> (64 - bits), kInt64Max >> (64 - bits)};
    case Family::Unsigned: return {0, bits == 64 ? kInt64Max : (int64_t{1} << bits) - 1};
    default: return {0, 1};
  }
}

FloatFormat float_format(ElementType type) {
  switch (type) {
    case ElementType::Float16: return {11, 0x1p-14, 65504};
    case ElementType::BFloat16: return {8, 0x1p-126, 0x1.FEp127};
    case ElementType::Float: return {24, std::numeric_limits<float>::min(), std::numeric_limits<float>::max()};
    default: return {53, std::numeric_limits<double>::min(), std::numeric_limits<double>::max()};
  }
}

bool holds_every_value(ElementType wide, ElementType narrow) {
  if (traits(wide).family == Family::Other || traits(narrow).family == Family::Other) return false;
  if (wide == narrow) return true;
  if (narrow == ElementType::UInt64) return false;
  if (is_float(narrow)) return is_float(wide) && bit_width(wide) > bit_width(narrow);
  const IntegerRange values = integer_range(narrow);
  if (is_float(wide)) return values.highest <= int64_t{1} << float_format(wide).digits;
  return integer_range(wide).lowest <= values.lowest && values.highest <= integer_range(wide).highest;
}

}  // namespace onnxtrim
