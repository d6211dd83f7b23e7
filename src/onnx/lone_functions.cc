#include "onnx/lone_functions.h"

#include <onnx/defs/parser.h>

#include "base/fail.h"
#include "onnx/proto.h"
#include "onnx/reader.h"
#include "onnx/text.h"

namespace onnxtrim {

std::vector<std::string> parse_functions(const std::string& text) {
  std::vector<std::string> functions;
  run_text_parser(text, ErrorKind::InvalidOption, [&](proto::OnnxParser& parser) {
    auto status = proto::Common::Status::OK();
    while (status.IsOK() && !parser.EndOfInput()) {
      proto::FunctionProto function;
      status = parser.Parse(function);
      functions.push_back(function.SerializeAsString());
    }
    return status;
  });
  return functions;
}

Model read_functions(std::span<const std::string> functions) {
  proto::ModelProto model;
  model.set_ir_version(proto::IR_VERSION);
  model.add_opset_import()->set_version(kNewestOpset);
  model.mutable_graph()->set_name("functions");
  for (const std::string& bytes : functions) {
    proto::FunctionProto& function = *model.add_functions();
    if (!parse_message(bytes, function)) fail(ErrorKind::InvalidOption, "these bytes are no FunctionProto");
    function.set_domain(fmt::format("onnxtrim.function{}", model.functions_size()));
  }
  return read_owned_model(model.SerializeAsString());
}

}  // namespace onnxtrim
