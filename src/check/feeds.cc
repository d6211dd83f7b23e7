#include "check/feeds.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>
#include <unordered_set>
#include <utility>

#include "base/addressable.h"
#include "base/fail.h"
#include "check/data_flow.h"
#include "check/host_tensor.h"
#include "check/input_uses.h"
#include "tensor/numbers.h"

namespace onnxtrim {
namespace {

constexpr int64_t kMostElements = std::min(int64_t{1} << 29, kMostAddressableElements);
constexpr int64_t kLongestLength = 16;
constexpr int64_t kLargestNumber = 100;
constexpr int64_t kMostSettings = 8;
constexpr size_t kMostShownInputs = 4;

class FeedMaker {
 public:
  FeedMaker(Graph graph, const CheckOptions& options, const FeedPlan& plan)
      : graph_(graph), options_(options), plan_(plan), random_((plan.run * 1000) + plan.attempt) {
    for (const Value input : graph->inputs) {
      if (input.rank() > 1 && input.dim(1).is_constant()) length_ = std::min(length_, input.dim(1).offset());
    }
  }

  Feeds make() {
    Feeds feeds;
    for (const Value input : graph_->inputs) {
      for (HostTensor& tensor : tensors_for(input)) feeds.emplace_back(input->name, std::move(tensor));
      ++position_;
    }
    return feeds;
  }

 private:
  std::vector<HostTensor> tensors_for(Value input) {
    const Declaration declared = input->declared.value_or(Declaration());
    std::vector<HostTensor> tensors;
    const auto given = std::ranges::find(options_.input_data, input->name, &InputData::name);
    if (given != options_.input_data.end()) {
      for (const HostTensor& tensor : given->tensors)
        tensors.push_back(as_type(tensor, declared.element));  // NumPy's defaults are float64 and int64.
      return tensors;
    }
    if (has_default(input)) {
      if (input->stored && (plan_.overrides_defaults || filling_of(input) != nullptr))
        tensors.push_back(to_host(other_than_default(input)));
      return tensors;
    }
    const Ints dims = dims_of(input);
    for (int count = count_of(input, declared.kind); count > 0; --count)
      tensors.push_back(to_host(generate(input, declared.element, dims)));
    return tensors;
  }

  int count_of(Value input, TypeKind kind) const {
    const Filling* filling = filling_of(input);
    if (filling != nullptr && filling->kind == Filling::Kind::Count) return static_cast<int>(filling->number);
    const int elements = 2 + (plan_.run % 3);
    const bool is_absent = filling == nullptr && (plan_.run + plan_.attempt) % 2 == 1;
    switch (kind) {
      case TypeKind::Tensor: return 1;
      case TypeKind::Sequence: return elements;
      case TypeKind::OptionalTensor: return is_absent ? 0 : 1;
      case TypeKind::OptionalSequence: return is_absent ? 0 : elements;
      default: throw RuntimeRefusal(fmt::format("input '{}' is no tensor, sequence or optional", input->name));
    }
  }

  // Inference has no sizes for the elements of a sequence, nor for an input of unknown rank.
  Ints dims_of(Value input) const {
    const int64_t spare = plan_.run % 2 == 1 ? 1 : 3;
    Ints dims(1 + (plan_.attempt % 4), spare);
    if (input->declared && input->declared->dims) {
      dims.clear();
      for (const DeclaredDim& dim : *input->declared->dims) dims.push_back(dim.size >= 0 ? dim.size : spare);
    }
    if (checked_element_count(dims).value_or(kInt64Max) > kMostElements)
      throw RuntimeRefusal(fmt::format("input '{}' is too large to make up", input->name));
    return dims;
  }

  // A default may be a weight, and a network overflows on weights of another scale.
  Tensor other_than_default(Value input) {
    const Tensor& stored = input->stored;
    // An empty one, such as a LoRA adapter's, switches off all that reads it.
    if (stored.count() == 0) return generate(input, stored.type(), dims_of(input));
    if (!is_float(stored.type()) || filling_of(input) != nullptr) return generate(input, stored.type(), stored.dims());
    std::vector<double> numbers = *numbers_of(stored);
    for (double& number : numbers) number = number == 0 ? fraction() / 16 : number * (1 - (fraction() / 4));
    return number_tensor(numbers, stored.dims(), stored.type());
  }

  Tensor generate(Value input, ElementType type, const Ints& dims) {
    const int64_t count = *checked_element_count(dims);
    if (is_float(type)) return number_tensor(floats(input, type, count), dims, type);
    if (type == ElementType::String) {
      std::vector<std::string> texts(count);
      for (int64_t index = 0; index < count; ++index)
        texts[index] = std::to_string(is_random() ? below(10) : filled(index));
      return {dims, std::move(texts)};
    }
    if (type == ElementType::UInt64) return {type, dims, int_tensor(integers(input, type, dims), dims).load()};
    if (is_computable(type)) return int_tensor(integers(input, type, dims), dims, type);
    if (bit_width(type) == 0 || (!is_random() && options_.fill != InputFill::Zeros))
      throw RuntimeRefusal(fmt::format("such elements cannot be made up for input '{}'", input->name));
    // In every narrow float format, these bytes are small finite numbers.
    Bytes bytes(packed_size(type, count));
    for (std::byte& byte : bytes.fill()) byte = static_cast<std::byte>(is_random() ? below(64) : 0);
    return {type, dims, bytes};
  }

  std::vector<double> floats(Value input, ElementType type, int64_t count) {
    const std::optional<InputUses::Interval> indices = plan_.is_tame ? std::nullopt : trace_uses(input).indices;
    // Wider numbers reach the bounds of Clips and the tails of activations, but would overflow in float16.
    const double spread = is_third_run() && type != ElementType::Float16 ? 3 : 1;
    // A speed of speech near 0 would have the model fill the machine's memory.
    const bool divides_size = count <= kMostSettings && divides_sizes_.contains(input->id);
    // The first and the third run give each element opposite signs, however few there are.
    std::mt19937_64 signs(position_);
    std::vector<double> numbers(count);
    for (int64_t index = 0; index < count; ++index) {
      if (!is_random()) {
        numbers[index] = static_cast<double>(filled(index));
      } else if (indices) {
        numbers[index] = indices->low + ((indices->high - indices->low) * fraction());
      } else if (plan_.is_tame) {
        numbers[index] = divides_size ? moderate() : fraction();
      } else {
        const bool is_negative = (index > 0 && signs() % 2 == 1) != is_third_run();
        numbers[index] = (is_negative ? -1 : 1) * (divides_size ? moderate() : spread * magnitude());
      }
    }
    apply_filling(input, numbers, [](double drawn) { return std::abs(drawn) + 0x1p-6; });
    return numbers;
  }

  Ints integers(Value input, ElementType type, const Ints& dims) {
    const InputUses uses = trace_uses(input);
    const IntegerRange range = integer_range(type);
    const std::optional<IntegerRange> indices = index_range(uses);
    const int64_t highest = std::min(range.highest - 1, indices.value_or(range).highest);
    const bool is_single = *checked_element_count(dims) == 1;
    const bool is_on = is_single && next_switch();
    Ints numbers(*checked_element_count(dims));
    for (int64_t index = 0; index < std::ssize(numbers); ++index) {
      int64_t& number = numbers[index];
      if (!is_random()) {
        const int64_t period = type == ElementType::Bool ? 2 : std::max<int64_t>(highest + 1, 1);
        number = options_.fill == InputFill::Arange ? index % period : filled(index);
      } else if (plan_.attempt % 3 == 2) {
        number = indices && highest < 1 ? highest : below(2);
      } else if (indices) {
        number = draw_index(*indices, uses, is_single ? plan_.run + 1 : index);
      } else {
        number = draw(uses, type, dims, index, is_single ? is_on : below(2) == 0);
      }
    }
    apply_filling(input, numbers, [](int64_t) { return 1; });
    for (int64_t& number : numbers) number = std::clamp(number, range.lowest, range.highest);
    return numbers;
  }

  std::optional<IntegerRange> index_range(const InputUses& uses) const {
    const bool may_be_negative = is_random() && is_third_run() && !plan_.is_tame;
    const auto span = may_be_negative ? uses.indices_from_either_end : uses.indices;
    if (!span) return std::nullopt;
    const auto lowest = static_cast<int64_t>(std::ceil(span->low)),
               highest = static_cast<int64_t>(std::floor(span->high));
    return IntegerRange{std::min(may_be_negative ? lowest : std::max<int64_t>(lowest, 0), highest), highest};
  }

  // Early on come the table's ends, and an index that is tested for, as the one for padding is.
  int64_t draw_index(IntegerRange indices, const InputUses& uses, int64_t turn) {
    if (turn == 1) return indices.highest;
    if (turn == 2) return indices.lowest;
    if (turn == 4 && !uses.compared.empty())
      return std::clamp(uses.compared[below(std::ssize(uses.compared))], indices.lowest, indices.highest);
    return indices.lowest + below(indices.highest - indices.lowest + 1);
  }

  int64_t draw(const InputUses& uses, ElementType type, const Ints& dims, int64_t index, bool is_on) {
    const bool is_list = dims.size() < 2;
    const bool is_flag = type == ElementType::Bool || uses.is_switch;
    if (is_flag && is_list) return is_on ? 1 : 0;
    const bool may_be_negative = integer_range(type).lowest < 0 && !plan_.is_tame;
    const bool shows_sign = uses.is_tested_for_sign && may_be_negative && is_third_run();
    if (shows_sign && index % 3 == (is_list ? 0 : 1)) return -1 - below(kLargestNumber);
    const bool is_setting = is_list && is_on && !uses.compared.empty();
    if (is_setting || uses.compared.size() > 2) return uses.compared[below(std::ssize(uses.compared))];
    if (type != ElementType::Bool && byte_width(type) == 1 && dims.size() > 2)
      return integer_range(type).lowest + below(256);
    // A plain number. It is never 0, as it may divide. Its sign has no period, which rows could share.
    if (!is_flag && !uses.is_structural && !plan_.is_tame) {
      const bool is_negative =
          may_be_negative && (std::popcount(static_cast<uint64_t>(index)) % 2 == 1) != is_third_run();
      return (1 + below(kLargestNumber)) * (is_negative ? -1 : 1);
    }
    // A length or a count.
    if (is_list) return std::max<int64_t>(length_ - below(2) - (plan_.run % 2), 1);
    // A mask. A row that hides everything has no well-defined softmax.
    return index % dims.back() == 0 || below(4) > 0 ? 1 : 0;
  }

  // Every switch goes each way in the first three runs, and no two neighbours always go the same way.
  bool next_switch() {
    const int turn = plan_.run + plan_.attempt;
    return (turn % 2 == 0) != (switches_++ % 2 == 1 && turn % 4 >= 2);
  }

  const Filling* filling_of(Value input) const {
    const auto found = plan_.fillings.find(input->name);
    return found != plan_.fillings.end() ? &found->second : nullptr;
  }

  // `gap` turns an element as it was drawn into its distance from the filling's number.
  template <class Number, class Gap>
  void apply_filling(Value input, std::vector<Number>& numbers, const Gap& gap) const {
    const Filling* filling = filling_of(input);
    if (filling == nullptr) return;
    const auto given = static_cast<Number>(filling->number);
    for (size_t index = 0; index < numbers.size(); ++index) {
      Number& number = numbers[index];
      switch (filling->kind) {
        case Filling::Kind::Above: number = given + gap(number); break;
        case Filling::Kind::Below: number = given - gap(number); break;
        case Filling::Kind::All: number = given; break;
        case Filling::Kind::Last: number = index + 1 == numbers.size() ? given : number; break;
        case Filling::Kind::Bits:
          number = static_cast<Number>((static_cast<int64_t>(given) >> (index % 32)) & 1);
          break;
        case Filling::Kind::Count: break;
      }
    }
  }

  bool is_third_run() const { return plan_.run % 3 == 2; }
  bool is_random() const { return options_.fill == InputFill::Random; }
  int64_t filled(int64_t index) const {
    return options_.fill == InputFill::Arange ? index : static_cast<int64_t>(options_.fill == InputFill::Ones);
  }
  // The standard's distributions differ between libraries, and a check should repeat anywhere.
  int64_t below(int64_t limit) { return static_cast<int64_t>(random_() % static_cast<uint64_t>(limit)); }
  double fraction() { return static_cast<double>(below(int64_t{1} << 24)) * 0x1p-24; }
  double moderate() { return 0.5 + (2 * fraction()); }
  // Much like the size of a normal deviate, from a sum of three fractions.
  double magnitude() {
    constexpr uint64_t kMask = (1U << 21U) - 1;
    const uint64_t bits = random_();
    const uint64_t sum = (bits & kMask) + ((bits >> 21U) & kMask) + ((bits >> 42U) & kMask);
    return std::abs((static_cast<double>(sum) * 0x1p-20) - 3);
  }

  Graph graph_;
  const CheckOptions& options_;
  const FeedPlan& plan_;
  std::mt19937_64 random_;
  std::unordered_set<uint32_t> divides_sizes_ = values_that_divide_sizes(graph_);
  uint64_t position_ = 0;  // Of the input that is being made.
  int switches_ = 0;
  int64_t length_ = kLongestLength;  // No input's second axis is shorter.
};

}  // namespace

Feeds make_feeds(Graph graph, const CheckOptions& options, const FeedPlan& plan) {
  return FeedMaker(graph, options, plan).make();
}

std::string describe(const Feeds& feeds) {
  std::vector<std::string> shapes;
  for (const auto& [name, tensor] : feeds) {
    if (shapes.size() == kMostShownInputs) {
      shapes.push_back(fmt::format("and {} more", feeds.size() - kMostShownInputs));
      break;
    }
    shapes.push_back(fmt::format("{}[{}]", name, fmt::join(tensor.dims, ",")));
  }
  return feeds.empty() ? "no inputs" : printable(fmt::format("{}", fmt::join(shapes, " ")));
}

}  // namespace onnxtrim
