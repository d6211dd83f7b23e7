#include "onnx/schema_registry.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <string_view>
#include <utility>

#include "ir/op.h"
#include "onnx/node_schemas.h"
#include "onnx/schemas.h"

namespace ONNX_NAMESPACE {
#define ONNXTRIM_SCHEMA(name, domain, version) class ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME(domain, version, name);
#include <onnxtrim_schema_index.inc>
#undef ONNXTRIM_SCHEMA
}  // namespace ONNX_NAMESPACE

namespace onnxtrim {
namespace {

constexpr int kNewestMlOpset = 5;

// Spelled as in the index.
enum class Domain : uint8_t { Onnx, OnnxML };

struct IndexEntry {
  std::string_view name;
  Domain domain;
  int since;
  proto::OpSchema (*build)();
};

// NOLINTNEXTLINE(modernize-avoid-c-arrays): its size is the index's.
constexpr IndexEntry kIndex[] = {
#define ONNXTRIM_SCHEMA(name, domain, version) \
  {#name, Domain::domain, version,             \
   proto::GetOpSchema<proto::ONNX_OPERATOR_SET_SCHEMA_CLASS_NAME(domain, version, name)>},
#include <onnxtrim_schema_index.inc>
#undef ONNXTRIM_SCHEMA
};

static_assert(std::ranges::is_sorted(kIndex, {}, &IndexEntry::name));

const IndexEntry* find_entry(std::string_view domain_name, std::string_view op_type, int64_t version) {
  if (!domain_name.empty() && domain_name != kMlDomain) return nullptr;
  const Domain domain = domain_name.empty() ? Domain::Onnx : Domain::OnnxML;
  if (version > (domain == Domain::Onnx ? kNewestOpset : kNewestMlOpset)) return nullptr;
  const IndexEntry* newest = nullptr;
  for (const IndexEntry& entry : std::ranges::equal_range(kIndex, op_type, {}, &IndexEntry::name)) {
    if (entry.domain != domain || entry.since > version) continue;
    if (newest == nullptr || entry.since > newest->since) newest = &entry;
  }
  return newest;
}

// Schemas are constants that take long to build, so each is built when it is first asked for, and kept for good.
const proto::OpSchema* schema_for(const IndexEntry& entry) {
  static std::array<std::atomic<const proto::OpSchema*>, std::size(kIndex)> built;
  std::atomic<const proto::OpSchema*>& slot = built[&entry - std::begin(kIndex)];
  const proto::OpSchema* known = slot;
  if (known != nullptr) return known;
  auto schema = std::make_unique<proto::OpSchema>(entry.build());
  schema->Finalize();
  return slot.compare_exchange_strong(known, schema.get()) ? schema.release() : known;
}

}  // namespace

bool is_standard_op(std::string_view domain, std::string_view op_type, int64_t version) {
  return find_entry(domain, op_type, version) != nullptr;
}

std::vector<std::string> standard_operator_names() {
  std::vector<std::string> names;
  for (const IndexEntry& entry : kIndex) {
    if (entry.domain == Domain::Onnx && (names.empty() || names.back() != entry.name)) names.emplace_back(entry.name);
  }
  return names;
}

int last_change_of(std::string_view domain, std::string_view op_type, int64_t version) {
  const IndexEntry* entry = find_entry(domain, op_type, version);
  return entry != nullptr ? entry->since : 0;
}

const proto::OpSchema* SchemaRegistry::GetSchema(const std::string& op_type, int version,
                                                 const std::string& domain) const {
  const IndexEntry* entry = find_entry(domain, op_type, version);
  return entry != nullptr ? schema_for(*entry) : nullptr;
}

}  // namespace onnxtrim
