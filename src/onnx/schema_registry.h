#pragma once

#include <onnx/defs/schema.h>

#include <cstddef>
#include <string>
#include <unordered_map>

#include "onnx/proto.h"

namespace onnxtrim {

// ONNX's schemas of the default and ML domains, each built on first use. For one thread at a time.
class SchemaRegistry final : public proto::ISchemaRegistry {
 public:
  const proto::OpSchema* GetSchema(const std::string& op_type, int version, const std::string& domain) const override;

 private:
  mutable std::unordered_map<size_t, proto::OpSchema> built_;  // By position in the index.
};

}  // namespace onnxtrim
