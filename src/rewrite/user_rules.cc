#include "rewrite/user_rules.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "base/fail.h"
#include "base/input_file.h"
#include "base/memory_source.h"
#include "onnx/lone_functions.h"
#include "onnxtrim/extensions.h"
#include "rewrite/rewriter.h"

namespace onnxtrim {
namespace {

// A rule that undoes another one, or matches its own replacement, must leave the other rules their share.
constexpr int64_t kUserChangesPerNode = 4, kLeastChanges = 100;
constexpr int64_t kLargestRuleFile = int64_t{64} << 20;

std::vector<size_t> pair_inputs(const Function& pattern, const Function& replacement) {
  const Values& wildcards = pattern.body->inputs;
  std::vector<size_t> arguments;
  for (const Value input : replacement.body->inputs) {
    const size_t index =
        std::ranges::find(wildcards, input->name, [](Value value) { return value->name; }) - wildcards.begin();
    if (input.is_used() && (index == wildcards.size() || !wildcards[index].is_used())) {
      fail(ErrorKind::InvalidOption, "the replacement of '{}' reads '{}', but the pattern reads no input of that name",
           pattern.name, input->name);
    }
    arguments.push_back(index);
  }
  return arguments;
}

std::set<std::string> references_in(const Function& function) {
  std::set<std::string> names;
  for (const Node node : nodes_within(function.body))
    std::ranges::transform(node->attributes, std::inserter(names, names.end()), reference_of);
  names.erase("");
  return names;
}

void require_fit(const Function& pattern, const Function& replacement) {
  if (pattern.body.outputs().size() != replacement.body.outputs().size())
    fail(ErrorKind::InvalidOption, "the pattern '{}' and its replacement differ in their number of outputs",
         pattern.name);
  const std::set<std::string> bound = references_in(pattern);
  for (const std::string& name : references_in(replacement)) {
    if (!bound.contains(name) && std::ranges::count(replacement.attribute_defaults, name, &Attribute::name) == 0)
      fail(ErrorKind::InvalidOption, "the replacement of '{}' uses @{}, which the pattern does not bind", pattern.name,
           name);
  }
}

std::shared_ptr<const RewriteRules> rules_of(std::span<const std::string> functions) {
  try {
    return std::make_shared<const RewriteRules>(read_functions(functions));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::InvalidModel) throw;
    fail(ErrorKind::InvalidOption, "in a rewrite rule, {}", error.what());
  }
}

void import_domains(Model& model, const Function& replacement) {
  for (const Node node : nodes_within(replacement.body)) {
    if (std::ranges::count(model.opsets, node->domain.str(), &OpsetImport::domain) > 0) continue;
    const auto own = std::ranges::find(replacement.opsets, node->domain.str(), &OpsetImport::domain);
    model.opsets.push_back({node->domain.str(), own != replacement.opsets.end() ? own->version : 1});
  }
}

// The first matched node that comes after all the arguments, as a reader of one output may precede the last.
Node place_for(const Match& match) {
  const auto has_arguments = [&](Node node) {
    return std::ranges::all_of(match.inputs, [&](Value input) { return !input || is_available(input, node); });
  };
  const auto first = std::ranges::find_if(match.nodes, has_arguments);
  return match.outputs.size() > 1 && first != match.nodes.end() ? *first : match.nodes.back();
}

bool is_in_time(Value new_value, Value old_value, const Match& match) {
  return new_value && std::ranges::all_of(old_value->uses, [&](const Use& use) {
           return std::ranges::count(match.nodes, use.node) > 0 || is_available(new_value, use.node);
         });
}

}  // namespace

RewriteRules::RewriteRules(Model functions) : functions_(std::move(functions)) {
  const Options options;
  Schemas schemas(functions_);
  const Analysis analysis(functions_, schemas, options);
  for (size_t index = 0; index < functions_.functions.size(); index += 2) {
    const Function& pattern = functions_.functions[index];
    if (index + 1 == functions_.functions.size())
      fail(ErrorKind::InvalidOption, "the pattern '{}' has no replacement after it", pattern.name);
    const Function& replacement = functions_.functions[index + 1];
    require_fit(pattern, replacement);
    rules_.push_back({pattern.name.empty() ? fmt::format("rule_{}", rules_.size() + 1) : printable(pattern.name),
                      Pattern(pattern), replacement, pair_inputs(pattern, replacement)});
  }
}

std::shared_ptr<const RewriteRules> make_rewrite_rules(const std::vector<FunctionRule>& rules) {
  std::vector<std::string> functions;
  for (const auto& [pattern, replacement] : rules) functions.insert(functions.end(), {pattern, replacement});
  return rules_of(functions);
}

std::shared_ptr<const RewriteRules> read_rewrite_rules(const std::filesystem::path& path) {
  const auto file = std::make_shared<const InputFile>(path);
  try {
    if (file->size() > kLargestRuleFile) fail(ErrorKind::InvalidOption, "a file of rules holds at most 64 MiB");
    return rules_of(parse_functions(read_all({file, 0, file->size()})));
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", path.string(), error.what());
  }
}

UserRules::UserRules(Model& model, const Options& options) : model_(model) {
  const int64_t changes = kLeastChanges + (kUserChangesPerNode * static_cast<int64_t>(model.node_count()));
  for (const auto& set : options.extensions->rules) {
    for (const UserRule& rule : set->rules()) {
      if (std::ranges::count(options.skipped_rules, rule.name) == 0)
        active_.push_back({&rule, {rule.name, {}}, changes});
    }
  }
}

// In a function's body, an input may be omitted and an attribute may differ from call to call.
bool UserRules::may_apply(const Active& active, Node node) const {
  return active.changes_left > 0 && active.source->pattern.may_end_at(node) && node->graph.root() == model_.graph;
}

Outcome UserRules::apply(Active& active, Rewriter& rw, Node node) {
  const std::optional<Match> match = active.source->pattern.match_ending_at(node, schemas_);
  if (!match || std::ranges::none_of(match->outputs, &Value::is_used)) return kNoMatch;
  if (const auto fault = replace(*match, *active.source, rw)) {
    active.complaint = fmt::format("matched but was not applied: {}", *fault);
    return Outcome::Declined;
  }
  if (--active.changes_left == 0) active.complaint = "never settled and was stopped; it may match its own replacement";
  return Outcome::Changed;
}

std::optional<std::string> UserRules::replace(const Match& match, const UserRule& rule, Rewriter& rw) {
  Values arguments;
  for (const size_t index : rule.arguments)
    arguments.push_back(index < match.inputs.size() ? match.inputs[index] : Value());
  const Node place = place_for(match);
  const Expansion built =
      expand_function(Callees(model_), rule.replacement, match.references, arguments, model_, place);
  rw.insert_before(place);
  rw.adopt_copies(built.nodes);
  for (const Node node : built.nodes) {
    if (auto fault = schemas_.fault_of(node)) return fault;
    node->name.clear();
    for (const Value output : node.outputs()) {
      if (output) output->name.clear();
    }
  }
  std::vector<std::pair<Value, Value>> pairs;
  for (size_t slot = 0; slot < match.outputs.size(); ++slot) {
    if (!match.outputs[slot].is_used()) continue;
    pairs.emplace_back(match.outputs[slot], built.outputs[slot]);
    if (!is_in_time(built.outputs[slot], match.outputs[slot], match))
      return "one of its outputs is needed before all its inputs exist";
  }
  for (const Node node : built.nodes) {
    if (node->graph == place->graph) rw.infer(node);
  }
  if (rw.replace_values(pairs) != Outcome::Changed) return "it would change a type, a shape or an annotated tensor";
  import_domains(model_, rule.replacement);
  for (const Node node : std::views::reverse(match.nodes)) {
    if (!node->erased && std::ranges::none_of(node.outputs(), &Value::is_used)) rw.erase(node);
  }
  return std::nullopt;
}

std::vector<std::string> UserRules::notes() const {
  std::vector<std::string> notes;
  for (const Active& active : active_) {
    if (!active.complaint.empty())
      notes.push_back(fmt::format("The rule '{}' {}.", active.rule.name, active.complaint));
  }
  return notes;
}

}  // namespace onnxtrim
