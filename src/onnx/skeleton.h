#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/cancellation.h"
#include "onnx/proto.h"
#include "tensor/tensor.h"

namespace onnxtrim {

// Messages that stay serialized and are parsed one at a time, since parsed ones take ten times the room.
struct SerializedList {
  std::string bytes;
  std::vector<size_t> ends;

  // The message lasts until the next visit.
  template <class Message, class Visit>
  void for_each(const Visit& visit) const {
    Message message;
    for (size_t index = 0; index < ends.size(); ++index) {
      parse(index, message);
      visit(message);
    }
  }
  void parse(size_t index, google::protobuf::MessageLite& message) const;
};

// The long lists of a main graph.
struct GraphLists {
  SerializedList nodes, initializers, value_info;
};

struct Skeleton {
  std::vector<Encoding> payloads;
  GraphLists lists;
};

// Parses a serialized model without its main graph's lists and without its large payloads. A tensor that lost its
// payload has a segment that begins at -1 - index, which no real segment does. The first are `given`: they were left
// out already.
Skeleton parse_skeleton(const std::shared_ptr<const ByteSource>& source, std::vector<Encoding> given,
                        proto::ModelProto& model, const ShouldCancel& should_cancel);

}  // namespace onnxtrim
