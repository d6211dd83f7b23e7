#include "target/target_file.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/nearest.h"
#include "onnx/limits.h"
#include "onnx/schemas.h"

namespace onnxtrim {
namespace {

using Json = nlohmann::json;

constexpr int64_t kFormatVersion = 1;
constexpr int64_t kHighestNumber = 1'000'000;

// A JSON value, and the keys that lead to it.
class Entry {
 public:
  Entry(const Json& json, std::string path) : json_(&json), path_(std::move(path)) {}

  [[noreturn]] void refuse(std::string_view problem) const {
    fail(ErrorKind::InvalidOption, "{}{}{}", path_, path_.empty() ? "" : ": ", problem);
  }

  bool flag() const { return as<bool>(json_->is_boolean(), "true or false"); }
  double number() const { return as<double>(json_->is_number(), "a number"); }
  std::string text() const { return as<std::string>(json_->is_string(), "a string"); }
  OperandLimits::Scalar scalar() const {
    if (json_->is_string()) return text();
    return as<double>(json_->is_number(), "a number or a string");
  }
  int whole_number(int least) const {
    const bool fits = json_->is_number_integer() && *json_ >= least && *json_ <= kHighestNumber;
    return as<int>(fits, fmt::format("a whole number from {} to {}", least, kHighestNumber));
  }

  std::vector<Entry> items() const {
    if (!json_->is_array()) refuse("expected a list");
    std::vector<Entry> items;
    for (const Json& item : *json_) items.emplace_back(item, path_);
    return items;
  }

  std::map<std::string, Entry> members() const {
    if (!json_->is_object()) refuse("expected an object");
    std::map<std::string, Entry> members;
    for (const auto& [key, value] : json_->items()) {
      if (key != "comment") members.try_emplace(key, value, path_.empty() ? key : path_ + '.' + key);
    }
    return members;
  }

 private:
  template <class T>
  T as(bool fits, std::string_view expected) const {
    if (!fits) refuse(fmt::format("expected {}", expected));
    return json_->get<T>();
  }

  const Json* json_;
  std::string path_;
};

// An object whose keys are fixed: those that its reader asks for.
class Fields {
 public:
  explicit Fields(Entry object) : object_(std::move(object)), left_(object_.members()) {}

  std::optional<Entry> take(const std::string& key) {
    known_.push_back(key);
    const auto member = left_.extract(key);
    return member ? std::optional(member.mapped()) : std::nullopt;
  }

  void require_no_others() const {
    if (left_.empty()) return;
    const std::string& key = left_.begin()->first;
    object_.refuse(fmt::format("there is no key '{}'{}", key, did_you_mean(key, known_)));
  }

 private:
  Entry object_;
  std::map<std::string, Entry> left_;
  std::vector<std::string> known_;
};

// The library would let the last of two equal keys win.
Json parse_json(std::string_view text) {
  std::vector<std::set<std::string>> open_objects;
  const auto watch = [&](int /*depth*/, Json::parse_event_t event, const Json& parsed) {
    if (event == Json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == Json::parse_event_t::object_end) open_objects.pop_back();
    if (event == Json::parse_event_t::key && !open_objects.back().insert(parsed.get<std::string>()).second)
      fail(ErrorKind::InvalidOption, "the key '{}' is given twice", parsed.get<std::string>());
    return true;
  };
  try {
    return Json::parse(text, watch);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail(ErrorKind::InvalidOption, "it is not JSON:{}", message.substr(message.find(']') + 1, 200));
  }
}

std::string fault_of_standard_name(const std::string& name) {
  if (is_standard_op("", name, kNewestOpset)) return {};
  return fmt::format("ONNX has no operator '{}'{}", name, did_you_mean(name, standard_operator_names()));
}

std::string fault_of_operator_name(const std::string& name) {
  const size_t dot = name.rfind('.');
  const bool has_domain = dot != std::string::npos && dot > 0 && dot + 1 < name.size();
  if (has_domain && name.substr(0, dot) == "ai.onnx") return fmt::format("write '{}' without its domain", name);
  return has_domain ? "" : fault_of_standard_name(name);
}

OperatorNames read_operators(const Entry& list) {
  OperatorNames names;
  for (const Entry& item : list.items()) {
    if (const std::string fault = fault_of_operator_name(item.text()); !fault.empty()) item.refuse(fault);
    names.insert(item.text());
  }
  return names;
}

std::set<ElementType> read_types(const Entry& list) {
  std::vector<std::string> names;
  for (int32_t number = 1; number <= static_cast<int32_t>(ElementType::Float6E3M2); ++number)
    names.emplace_back(name_of(static_cast<ElementType>(number)));
  std::set<ElementType> types;
  for (const Entry& item : list.items()) {
    const auto found = std::ranges::find(names, item.text());
    if (found == names.end())
      item.refuse(fmt::format("ONNX has no type '{}'{}", item.text(), did_you_mean(item.text(), names)));
    types.insert(static_cast<ElementType>(found - names.begin() + 1));
  }
  return types;
}

std::vector<std::string> read_names(const Entry& list) {
  std::vector<std::string> names;
  for (const Entry& item : list.items()) names.push_back(item.text());
  return names;
}

TensorLimits read_tensor_limits(Fields& fields, bool takes_min_rank) {
  TensorLimits limits;
  if (const auto rank = takes_min_rank ? fields.take("min_rank") : std::nullopt)
    limits.min_rank = rank->whole_number(0);
  if (const auto rank = fields.take("max_rank"))
    limits.max_rank = rank->whole_number(static_cast<int>(limits.min_rank));
  if (const auto types = fields.take("types")) limits.types = read_types(*types);
  if (const auto types = fields.take("without_types")) limits.without_types = read_types(*types);
  return limits;
}

std::map<int, OperandPlace> places_of(const std::string& op_type, const std::string& name, const Entry& entry,
                                      const NodeSchemas& schemas) {
  std::map<int, OperandPlace> places;
  std::vector<std::string> known;
  for (int opset = 1; opset <= kNewestOpset; ++opset) {
    if (last_change_of("", op_type, opset) != opset) continue;
    std::map<std::string, OperandPlace> operands = schemas.operands_of(op_type, opset);
    for (const auto& operand : operands) known.push_back(operand.first);
    places[opset] = operands[name];
  }
  if (std::ranges::count(known, name) == 0)
    entry.refuse(fmt::format("{} has no such input or attribute{}", op_type, did_you_mean(name, known)));
  return places;
}

OperandLimits read_operand(const Entry& entry) {
  Fields fields(entry);
  OperandLimits limits{.tensor = read_tensor_limits(fields, true)};
  if (const auto absent = fields.take("absent")) limits.must_be_absent = absent->flag();
  if (const auto required = fields.take("required")) limits.must_be_given = required->flag();
  if (limits.must_be_absent && limits.must_be_given) entry.refuse("it cannot be both absent and required");
  if (const auto symmetric = fields.take("symmetric")) limits.must_be_symmetric = symmetric->flag();
  if (const auto constant = fields.take("constant")) limits.must_be_constant = constant->flag();
  if (const auto least = fields.take("min")) limits.min = least->number();
  if (const auto most = fields.take("max")) limits.max = most->number();
  if (const auto values = fields.take("values"))
    std::ranges::transform(values->items(), std::back_inserter(limits.values.emplace()), &Entry::scalar);
  fields.require_no_others();
  return limits;
}

OperatorLimits read_operator_limits(const std::string& op_type, const Entry& entry, const NodeSchemas& schemas,
                                    bool is_alternative = false) {
  if (const std::string fault = fault_of_standard_name(op_type); !fault.empty()) entry.refuse(fault);
  Fields fields(entry);
  OperatorLimits limits{.tensors = read_tensor_limits(fields, true)};
  if (const auto operands = fields.take("operands")) {
    for (const auto& [name, member] : operands->members()) {
      OperandLimits& operand = limits.operands.emplace_back(read_operand(member));
      operand.name = name;
      operand.places = places_of(op_type, name, member, schemas);
    }
  }
  if (const auto count = fields.take("kept_axes")) limits.kept_axes = count->whole_number(0);
  if (const auto inner = fields.take("inner")) limits.must_be_inner = inner->flag();
  if (const auto list = is_alternative ? std::nullopt : fields.take("any_of")) {
    for (const Entry& item : list->items())
      limits.alternatives.push_back(read_operator_limits(op_type, item, schemas, /*is_alternative=*/true));
    if (limits.alternatives.empty()) list->refuse("expected at least one object");
  }
  fields.require_no_others();
  return limits;
}

void require_known_version(Fields& fields) {
  const auto version = fields.take("version");
  if (!version) fail(ErrorKind::InvalidOption, R"(it needs the key "version": {})", kFormatVersion);
  if (version->whole_number(1) > kFormatVersion)
    version->refuse(fmt::format("this onnxtrim reads targets up to version {}", kFormatVersion));
}

}  // namespace

std::string checked_operator_name(std::string name) {
  if (const std::string fault = fault_of_operator_name(name); !fault.empty())
    fail(ErrorKind::InvalidOption, "{}", fault);
  return name;
}

Target parse_target(std::string_view json) {
  const Json whole = parse_json(json);
  Fields fields(Entry(whole, ""));
  require_known_version(fields);
  Target target{.tensors = read_tensor_limits(fields, false)};
  if (const auto name = fields.take("name")) target.name = name->text();
  if (const auto source = fields.take("source")) target.source = source->text();
  if (const auto version = fields.take("source_version")) target.source_version = version->text();
  if (const auto tested = fields.take("tested")) target.is_tested = tested->flag();
  if (const auto opset = fields.take("max_opset"))
    target.max_opset = std::min(opset->whole_number(kOldestOpset), kNewestOpset);
  if (const auto opset = fields.take("min_opset"))
    target.min_opset = std::min(opset->whole_number(kOldestOpset), target.max_opset.value_or(kNewestOpset));
  if (const auto opset = fields.take("preferred_opset"))
    target.preferred_opset = std::min(opset->whole_number(kOldestOpset), target.max_opset.value_or(kNewestOpset));
  if (const auto assumes = fields.take("assume_nonempty")) target.assumes_nonempty = assumes->flag();
  if (const auto fixed = fields.take("static_shapes")) target.needs_static_shapes = fixed->flag();
  if (const auto operators = fields.take("operators")) target.operators = read_operators(*operators);
  if (const auto operators = fields.take("without")) target.without = read_operators(*operators);
  if (const auto rules = fields.take("skip_rules")) target.skipped_rules = read_names(*rules);
  if (const auto rules = fields.take("add_rules")) target.added_rules = read_names(*rules);
  if (const auto limits = fields.take("limits")) {
    const NodeSchemas schemas;
    for (const auto& [op_type, entry] : limits->members())
      target.limits[op_type] = read_operator_limits(op_type, entry, schemas);
  }
  fields.require_no_others();
  return target;
}

}  // namespace onnxtrim
