#include "models.h"

#include <nanobind/stl/filesystem.h>

#include <utility>

#include "base/byte_spans.h"
#include "base/fail.h"
#include "host.h"

namespace onnxtrim {
namespace {

namespace nb = nanobind;

// A bytes object never changes, so it is read without the GIL.
class PythonBytes final : public ByteSource {
 public:
  explicit PythonBytes(nb::bytes object)
      : object_(std::move(object)), bytes_(static_cast<const std::byte*>(object_.data()), object_.size()) {}
  PythonBytes(const PythonBytes&) = delete;
  PythonBytes& operator=(const PythonBytes&) = delete;
  ~PythonBytes() override {
    const nb::gil_scoped_acquire gil;
    object_.reset();
  }

  const nb::bytes& object() const { return object_; }
  int64_t size() const override { return std::ssize(bytes_); }
  void read(int64_t offset, std::span<std::byte> into) const override {
    copy_bytes(bytes_.subspan(offset, into.size()), into);
  }

 private:
  nb::bytes object_;
  std::span<const std::byte> bytes_;
};

nb::bytes bytes_of(const Tensor& tensor) {
  const SourceRange* range = tensor.range();
  const auto* given = range != nullptr ? dynamic_cast<const PythonBytes*>(range->source.get()) : nullptr;
  if (given != nullptr && given->size() == range->length) return given->object();
  nb::bytes bytes(nullptr, tensor.byte_size());
  const std::span into(reinterpret_cast<std::byte*>(PyBytes_AsString(bytes.ptr())), bytes.size());
  {
    const nb::gil_scoped_release unlocked;
    tensor.read(0, into);
  }
  return bytes;
}

}  // namespace

ModelInput read_input(nb::handle model, const std::optional<std::filesystem::path>& data_folder) {
  if (!nb::isinstance<nb::tuple>(model)) return nb::cast<std::filesystem::path>(model);
  const auto skeleton = nb::cast<nb::bytes>(model[0]);
  auto weights = nb::cast<nb::list>(model[1]);
  ModelBytes input{{skeleton.c_str(), skeleton.size()}, data_folder.value_or("")};
  for (const nb::handle weight : weights)
    input.weights.push_back(std::make_shared<const PythonBytes>(nb::cast<nb::bytes>(weight)));
  weights.clear();
  return input;
}

nb::object assemble(ModelParts parts) {
  const size_t count = parts.weights.size();
  const auto weights = std::make_shared<std::vector<Tensor>>(std::move(parts.weights));
  const nb::object take_weight = nb::cpp_function([weights](size_t index) {
    const Tensor tensor = std::exchange(weights->at(index), {});
    if (!tensor) fail(ErrorKind::Internal, "a weight was taken twice");
    return bytes_of(tensor);
  });
  return nb::module_::import_("onnxtrim._parts").attr("assemble")(to_bytes(parts.skeleton), count, take_weight);
}

}  // namespace onnxtrim
