// Simplifies a model, with NAME=SIZE arguments that pin its dims.
#include <onnxtrim/simplify.h>

#include <iostream>
#include <span>
#include <string>

int main(int count, char** arguments) {
  if (count < 3) {
    std::cerr << "usage: simplify INPUT OUTPUT [NAME=SIZE...]\n";
    return 2;
  }
  try {
    onnxtrim::Options options;
    for (const std::string dim : std::span(arguments + 3, arguments + count)) {
      const size_t equals = dim.rfind('=');
      options.dim_values.push_back({dim.substr(0, equals), std::stoll(dim.substr(equals + 1))});
    }
    const onnxtrim::Report report = onnxtrim::simplify_to_file(arguments[1], arguments[2], options);
    std::cout << onnxtrim::format_table(report);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
