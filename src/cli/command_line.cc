#include "cli/command_line.h"

#include <iostream>
#include <new>
#include <utility>

#include "base/printable.h"
#include "cli/arguments.h"
#include "onnxtrim/simplify.h"

namespace onnxtrim {
namespace {

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;
constexpr int kCancelled = 130;

int complain(std::string_view message, int status) {
  std::cerr << "onnxtrim: " << printable(message) << '\n';
  return status;
}

int run(const Job& job) {
  try {
    std::cout << "Simplifying...\n" << std::flush;
    const Report report = simplify_to_file(job.input, job.output, job.options);
    std::string text = "Finish! Here is the difference:\n" + format_table(report);
    for (const std::string& note : report.notes) text += "Note: " + note + '\n';
    std::cout << text << std::flush;
    return 0;
  } catch (const Error& error) {
    return complain(error.what(), error.kind() == ErrorKind::Cancelled ? kCancelled : kFailure);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", kFailure);
  } catch (const std::exception& error) {
    return complain(std::string("internal error: ") + error.what(), kFailure);
  }
}

}  // namespace

int run_command_line(const std::vector<std::string>& arguments, Executor* executor,
                     std::function<bool()> should_cancel) {
  Request request;
  try {
    request = parse_arguments(arguments);
  } catch (const Error& error) {
    return complain(std::string(error.what()) + " (see --help)", kBadUsage);
  }
  if (const auto* answer = std::get_if<Answer>(&request)) {
    std::cout << answer->text << std::flush;
    return 0;
  }
  Job& job = std::get<Job>(request);
  job.options.executor = executor;
  job.options.should_cancel = std::move(should_cancel);
  return run(job);
}

}  // namespace onnxtrim
