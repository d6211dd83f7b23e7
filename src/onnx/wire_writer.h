#pragma once

#include <array>
#include <bit>
#include <string>
#include <string_view>
#include <utility>

#include "onnx/proto.h"
#include "onnx/wire_bytes.h"

namespace onnxtrim {

// Writes protobuf's wire format around payloads that are not in memory, which protobuf's serializer cannot.
class WireWriter {
 public:
  // It goes on after these bytes.
  explicit WireWriter(std::string start = {}) : out_{std::move(start)} {}

  void integer(int field, int64_t value) {
    tag(field, WireType::Varint);
    varint(value);
  }

  void real(int field, float value) {
    tag(field, WireType::Fixed32);
    out_.bytes.append(std::bit_cast<std::array<char, sizeof value>>(value).data(), sizeof value);
  }

  void bytes(int field, std::string_view value) {
    header(field, std::ssize(value));
    out_.bytes += value;
  }

  void bytes_unless_empty(int field, std::string_view value) {
    if (!value.empty()) bytes(field, value);
  }

  void payload(int field, Payload value) {
    header(field, value.size());
    left_out_ += value.size();
    out_.holes.push_back({out_.bytes.size(), std::move(value)});
  }

  // Fields that are serialized already.
  void carry(std::string_view fields) { out_.bytes += fields; }

  // Room for `size` bytes of serialized fields, valid until the next call.
  char* extend(size_t size) {
    out_.bytes.resize(out_.bytes.size() + size);
    return &out_.bytes[out_.bytes.size() - size];
  }

  template <class WriteFields>
  void message(int field, const WriteFields& write_fields) {
    header(field, 0);
    const size_t start = out_.bytes.size();
    const size_t first_hole = out_.holes.size();
    const int64_t left_out_before = left_out_;
    write_fields();
    const int64_t length = static_cast<int64_t>(out_.bytes.size() - start) + left_out_ - left_out_before;
    if (length < kSmallestLongVarint) {
      out_.bytes[start - 1] = static_cast<char>(length);
      return;
    }
    VarintBuffer buffer;
    const std::string_view prefix = encode(length, buffer);
    out_.bytes.replace(start - 1, 1, prefix);
    for (size_t hole = first_hole; hole < out_.holes.size(); ++hole) out_.holes[hole].at += prefix.size() - 1;
  }

  void header(int field, int64_t length) {
    tag(field, WireType::Delimited);
    varint(length);
  }

  void tag(int field, WireType type) { varint((int64_t{field} * 8) + static_cast<int>(type)); }

  void varint(int64_t value) {
    if (value >= 0 && value < kSmallestLongVarint) {
      out_.bytes.push_back(static_cast<char>(value));
    } else {
      VarintBuffer buffer;
      out_.bytes += encode(value, buffer);
    }
  }

  WireBytes take() { return std::move(out_); }

 private:
  using VarintBuffer = std::array<uint8_t, 10>;
  static constexpr int64_t kSmallestLongVarint = 128;

  static std::string_view encode(int64_t value, VarintBuffer& buffer) {
    const uint8_t* end = google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, buffer.data());
    return {reinterpret_cast<const char*>(buffer.data()), static_cast<size_t>(end - buffer.data())};
  }

  WireBytes out_;
  int64_t left_out_ = 0;
};

}  // namespace onnxtrim
