#pragma once

// Only files in src/onnx include this header, or any that includes it.

#include <google/protobuf/arena.h>
#include <google/protobuf/io/coded_stream.h>
#include <onnx/onnx_pb.h>

#include <bit>
#include <cstdint>
#include <string_view>

#include "onnx/limits.h"

namespace onnxtrim {

namespace proto = ::ONNX_NAMESPACE;

static_assert(std::endian::native == std::endian::little, "tensor bytes are used as ONNX stores them");

constexpr std::string_view kMlDomain = "ai.onnx.ml";

enum class WireType : uint8_t { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };

// A graph, its node and the node's attribute are three messages.
constexpr int kDeepestMessage = (3 * kDeepestGraph) + 8;

// Protobuf's own limit on nesting would stop at 33 graphs. This one is loose enough for ours to be met first.
inline bool parse_message(std::string_view bytes, google::protobuf::MessageLite& message) {
  if (std::ssize(bytes) > kLargestMessage) return false;
  google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(bytes.data()),
                                            static_cast<int>(bytes.size()));
  in.SetRecursionLimit(kDeepestMessage + static_cast<int>(kLargestLoadedPayload / 2));
  return message.ParseFromCodedStream(&in) && in.ConsumedEntireMessage();
}

// A ModelProto whose many small parts are allocated in large blocks.
class ArenaModel {
 public:
  proto::ModelProto& operator*() const { return *model_; }

 private:
  static google::protobuf::ArenaOptions large_blocks() {
    google::protobuf::ArenaOptions options;
    // Blocks this large go back to the system when they are freed.
    options.max_block_size = size_t{1} << 26U;
    return options;
  }

  google::protobuf::Arena arena_{large_blocks()};
  proto::ModelProto* model_ = proto::ModelProto::default_instance().New(&arena_);
};

}  // namespace onnxtrim
