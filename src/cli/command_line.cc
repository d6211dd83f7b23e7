#include "cli/command_line.h"

#include <iostream>
#include <new>
#include <utility>

#include "base/printable.h"
#include "cli/arguments.h"
#include "cli/prepared_job.h"
#include "cli/presentation.h"
#include "cli/progress.h"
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

void say(std::string_view text) { std::cout << text << std::flush; }

int conclude(const CheckReport& report) {
  say(format_check(report));
  return report.verdict == Verdict::Passed ? 0 : kFailure;
}

// One for each kind of Request.

int run(const Answer& answer, Host& /*host*/) {
  say(answer.text);
  return 0;
}

int run(const Job& job, Host& host) {
  PreparedJob prepared(job, host);
  const Presentation& shown = job.presentation;
  if (!shown.quiet && !shown.json) say("Simplifying...\n");
  const Report report = [&] {
    Progress progress(!shown.quiet);
    ReportOptions wanted = report_options_for(shown);
    wanted.on_stage = [&](std::string_view stage) { progress.set_stage(stage); };
    return simplify_to_file(job.input, job.output, prepared.options(), prepared.check(), wanted);
  }();
  say(shown.json ? to_json(report) : format_report(report, shown, wants_colour()));
  (shown.json ? std::cerr : std::cout) << prepared.finish(report) << std::flush;
  return report.check && report.check->verdict != Verdict::Passed ? kFailure : 0;
}

int run(InfoJob job, Host& host) {
  job.options.should_cancel = [&] { return host.should_cancel(); };
  const ModelInfo info = inspect_model(job.model, job.options);
  say(job.json ? to_json(info) : format_info(info));
  return 0;
}

int run(const DiffJob& job, Host& host) {
  const GraphDiff diff = diff_models(job.original, job.other, {.should_cancel = [&] { return host.should_cancel(); }});
  say(job.json ? to_json(diff) : format_diff(diff, job.lists_all ? SIZE_MAX : kUsualDiffLimit));
  return 0;
}

int run(const CheckJob& job, Host& host) {
  return conclude(check_models(job.original, job.other, with_data(job.check), host.executor(job.check.runtime),
                               [&] { return host.should_cancel(); }));
}

}  // namespace

int run_command_line(const std::vector<std::string>& arguments, Host& host) {
  Request request;
  try {
    request = parse_arguments(arguments);
  } catch (const Error& error) {
    return complain(std::string(error.what()) + " (see --help)", kBadUsage);
  }
  try {
    return std::visit([&](const auto& job) { return run(job, host); }, request);
  } catch (const Error& error) {
    return complain(error.what(), error.kind() == ErrorKind::Cancelled ? kCancelled : kFailure);
  } catch (const std::bad_alloc&) {
    return complain("out of memory", kFailure);
  } catch (const std::exception& error) {
    return complain(std::string("internal error: ") + error.what(), kFailure);
  }
}

}  // namespace onnxtrim
