#include "executor.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/checked.h"
#include "boundary.h"
#include "tensor/host_conversion.h"
#include "tensor/walk.h"

namespace onnxtrim {
namespace {

constexpr uint8_t kBoolCode = 6;  // kDLBool, which DLPack names from version 0.8 on.

struct TypeCode {
  ElementType type;
  uint8_t code;
};

constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {ElementType::Int8, kDLInt},
    {ElementType::Int16, kDLInt},
    {ElementType::Int32, kDLInt},
    {ElementType::Int64, kDLInt},
    {ElementType::UInt8, kDLUInt},
    {ElementType::UInt16, kDLUInt},
    {ElementType::UInt32, kDLUInt},
    {ElementType::UInt64, kDLUInt},
    {ElementType::Float16, kDLFloat},
    {ElementType::Float, kDLFloat},
    {ElementType::Double, kDLFloat},
    {ElementType::BFloat16, kDLBfloat},
    {ElementType::Complex64, kDLComplex},
    {ElementType::Complex128, kDLComplex},
    {ElementType::Bool, kBoolCode},
});

DLTensor lend(const HostTensor& tensor) {
  const auto type = static_cast<ElementType>(tensor.element_type);
  const auto* entry = std::ranges::find(kTypeCodes, type, &TypeCode::type);
  if (entry == kTypeCodes.end()) throw CallbackFailure(fmt::format("DLPack has no tensors of {}", name_of(type)));
  return {.data = const_cast<char*>(tensor.bytes.data()),
          .device = {kDLCPU, 0},
          .ndim = static_cast<int>(tensor.dims.size()),
          .dtype = {entry->code, static_cast<uint8_t>(bit_width(type)), 1},
          .shape = const_cast<int64_t*>(tensor.dims.data())};
}

HostTensor copy_of(const DLTensor& tensor) {
  const auto require = [](bool holds, const char* fault) {
    if (!holds) throw CallbackFailure(fmt::format("the executor gave a tensor {}", fault));
  };
  const auto* entry = std::ranges::find_if(kTypeCodes, [&](const TypeCode& known) {
    return known.code == tensor.dtype.code && bit_width(known.type) == tensor.dtype.bits && tensor.dtype.lanes == 1;
  });
  require(entry != kTypeCodes.end(), "of a type that ONNX lacks");
  require(tensor.device.device_type == kDLCPU, "that is not on the CPU");
  require(tensor.ndim == 0 || (tensor.ndim > 0 && tensor.shape != nullptr), "without a shape");
  const Ints dims(tensor.shape, tensor.shape + tensor.ndim);
  const std::optional<int64_t> count = checked_element_count(dims);
  require(count.has_value(), "of an impossible shape");
  require(count == 0 || tensor.data != nullptr, "without data");
  const Ints strides =
      tensor.strides != nullptr ? Ints(tensor.strides, tensor.strides + tensor.ndim) : dense_strides(dims);
  const char* first = static_cast<const char*>(tensor.data) + tensor.byte_offset;
  return {static_cast<int32_t>(entry->type), dims, gather_strided(first, dims, strides, byte_width(entry->type))};
}

class CallbackSession final : public Session {
 public:
  CallbackSession(const onnxtrim_executor& callbacks, void* user_data, const onnxtrim_model& model)
      : callbacks_(callbacks) {
    onnxtrim_reply reply;
    session_ = callbacks.open(user_data, &model, &reply);
    reply.rethrow_failure();
  }
  CallbackSession(const CallbackSession&) = delete;
  CallbackSession& operator=(const CallbackSession&) = delete;
  ~CallbackSession() override {
    if (callbacks_.close != nullptr) callbacks_.close(session_);
  }

  std::vector<std::vector<HostTensor>> run(const std::vector<std::pair<std::string, HostTensor>>& inputs) override {
    std::vector<const char*> names;
    std::vector<DLTensor> tensors;
    for (const auto& [name, tensor] : inputs) {
      names.push_back(name.c_str());
      tensors.push_back(lend(tensor));
    }
    onnxtrim_reply reply;
    callbacks_.run(session_, names.data(), tensors.data(), tensors.size(), &reply);
    reply.rethrow_failure();
    return std::move(reply.outputs);
  }

 private:
  onnxtrim_executor callbacks_;
  void* session_ = nullptr;
};

class CallbackExecutor final : public Runtime {
 public:
  CallbackExecutor(const onnxtrim_executor& callbacks, void* user_data)
      : callbacks_(callbacks), user_data_(user_data) {}

  bool is_available() override {
    return callbacks_.is_available == nullptr || callbacks_.is_available(user_data_) != 0;
  }

 protected:
  std::unique_ptr<Session> load(const Source& model, const std::filesystem::path& data_folder,
                                int /*threads*/) override {
    const auto* bytes = std::get_if<std::string>(&model);
    const std::string path = (bytes != nullptr ? data_folder : std::get<1>(model)).string();
    const char* folder = path.empty() ? nullptr : path.c_str();
    const onnxtrim_model lent =
        bytes != nullptr ? onnxtrim_model{.bytes = bytes->data(), .size = bytes->size(), .data_folder = folder}
                         : onnxtrim_model{.path = path.c_str()};
    return std::make_unique<CallbackSession>(callbacks_, user_data_, lent);
  }

 private:
  onnxtrim_executor callbacks_;
  void* user_data_;
};

}  // namespace

std::unique_ptr<Runtime> make_executor(const onnxtrim_executor& callbacks, void* user_data) {
  if (callbacks.open == nullptr || callbacks.run == nullptr)
    fail(ErrorKind::InvalidOption, "an executor needs both 'open' and 'run'");
  return std::make_unique<CallbackExecutor>(callbacks, user_data);
}

}  // namespace onnxtrim

void onnxtrim_options_set_executor(onnxtrim_options* options, const onnxtrim_executor* executor, void* user_data) {
  if (options != nullptr)
    options->executor = {executor != nullptr ? std::optional(*executor) : std::nullopt, user_data};
}

void onnxtrim_reply_output(onnxtrim_reply* reply, const DLTensor* tensors, size_t count) {
  if (reply == nullptr) return;
  reply->record([&] {
    const std::span given(count > 0 ? onnxtrim::required(tensors, "tensors") : nullptr, count);
    std::ranges::transform(given, std::back_inserter(reply->outputs.emplace_back()), onnxtrim::copy_of);
  });
}
