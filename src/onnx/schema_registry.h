#pragma once

#include <onnx/defs/schema.h>

#include <string>

#include "onnx/proto.h"

namespace onnxtrim {

// ONNX's schemas of the default and ML domains, each built on first use.
class SchemaRegistry final : public proto::ISchemaRegistry {
 public:
  const proto::OpSchema* GetSchema(const std::string& op_type, int version, const std::string& domain) const override;
};

}  // namespace onnxtrim
