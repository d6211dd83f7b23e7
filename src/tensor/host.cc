#include "tensor/host.h"

#include "base/checked.h"

namespace onnxtrim {

HostTensor to_host(const Tensor& tensor) {
  HostTensor host{static_cast<int32_t>(tensor.type()), tensor.dims()};
  if (tensor.type() == ElementType::String) {
    host.strings = tensor.strings();
  } else {
    host.bytes.resize(tensor.byte_size());
    tensor.read(0, std::as_writable_bytes(std::span(host.bytes)));
  }
  return host;
}

Tensor from_host(const HostTensor& tensor) {
  const auto type = static_cast<ElementType>(tensor.element_type);
  const auto count = checked_element_count(tensor.dims);
  if (!count) return {};
  if (type == ElementType::String)
    return std::ssize(tensor.strings) == *count ? Tensor(tensor.dims, tensor.strings) : Tensor();
  if (std::ssize(tensor.bytes) != packed_size(type, *count)) return {};
  return {type, tensor.dims, Bytes::copy_of(std::as_bytes(std::span(tensor.bytes)))};
}

}  // namespace onnxtrim
