#include <algorithm>
#include <iterator>

#include "api/option_syntax.h"
#include "cli/parser.h"

namespace onnxtrim {

void Parser::add_edit_flags(Options& options) {
  words("--inputs", "NAME...", 1, kAnyNumber, "Start the model at these tensors",
        [&](const Words& names) { options.new_inputs = names; });
  words("--outputs", "NAME...", 1, kAnyNumber, "End the model at these tensors",
        [&](const Words& names) { options.new_outputs = names; });
  words("--set-input", "NAME=VALUE...", 1, kAnyNumber, "Make inputs constant: numbers or a .npy file",
        [&](const Words& values) {
          std::ranges::transform(values, std::back_inserter(options.input_values), parse_input_value);
        });
  words("--rename", "OLD=NEW...", 1, kAnyNumber, "Rename inputs, outputs and dims", [&](const Words& pairs) {
    std::ranges::transform(pairs, std::back_inserter(options.renamings), parse_renaming);
  });
  flag("--dynamic-batch", "Let a fixed batch have any size", [&] { options.dynamic_batch = true; });
}

}  // namespace onnxtrim
