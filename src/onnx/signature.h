#pragma once

#include <onnx/defs/schema.h>

#include <cstdint>
#include <vector>

#include "ir/model.h"
#include "onnx/proto.h"

namespace onnxtrim {

// What a schema demands of a node, in a form that is quick to check.
class Signature {
 public:
  explicit Signature(const proto::OpSchema& schema);

  // The number of inputs and outputs, also of its bodies, and the names and types of the attributes.
  bool fits_form(Node node) const;
  // The inputs' types, as far as they are known. One float or integer type passes for another: converters take
  // bfloat16 and int32 in more places than the specification does.
  bool fits_types(Node node) const;

 private:
  struct Input {
    unsigned kinds = 0, families = 0;  // A bit for each that is allowed.
    int group = -1;                    // Inputs of one group have one type.
  };

  bool fits_attributes(Node node) const;

  const proto::OpSchema& schema_;
  std::vector<Input> inputs_;
  int64_t required_attributes_ = 0;
};

}  // namespace onnxtrim
