#include "cli/command_line.h"

#include <cerrno>
#include <cstdio>
#include <iostream>
#include <memory>
#include <new>
#include <system_error>
#include <utility>

#include "base/printable.h"
#include "cli/arguments.h"
#include "cli/several_models.h"
#include "job/environment.h"
#include "job/progress.h"
#include "job/running.h"
#include "onnx/named_files.h"
#include "onnxtrim/error.h"

namespace onnxtrim {
namespace {

namespace fs = std::filesystem;

constexpr int kFailure = 1;
constexpr int kBadUsage = 2;
constexpr int kCancelled = 130;
constexpr std::string_view kSimplifying = "Simplifying...\n";

int complain(std::string_view message, int status) {
  std::cerr << "onnxtrim: " << printable(message) << '\n';
  return status;
}

class CommandLine {
 public:
  explicit CommandLine(Host& host) : host_(host) {}

  // A failed write to the standard output does not end the work half way.
  int run(std::vector<std::string> arguments) {
    is_restarted_ = !arguments.empty() && arguments.front() == kRestarted;
    if (is_restarted_) arguments.erase(arguments.begin());
    const int status = parse_and_perform(arguments);
    if (!output_error_ || status == kCancelled) return status;
    return complain("cannot write to the standard output: " + output_error_.message(), kFailure);
  }

 private:
  int parse_and_perform(const std::vector<std::string>& arguments) {
    std::vector<BatchEntry> batch;
    try {
      request_ = parse_arguments(arguments);
      if (request_.action == Action::Batch) batch = plan_batch(request_.job, request_.paths);
    } catch (const Error& error) {
      return complain(std::string(error.what()) + " (see --help)", kBadUsage);
    }
    if (request_.answer) {
      say(*request_.answer);
      return 0;
    }
    if (!is_restarted_) print_first_lines();
    return request_.action == Action::Batch ? simplify_each(batch) : status_of([&] { return perform(); });
  }

  void print_first_lines() {
    for (const OptionWarning& warning : request_.job.warnings) say_aside("Warning: " + warning.text + '\n');
    if (request_.action == Action::Simplify) announce(kSimplifying);
  }

  const Presentation& shown() const { return request_.job.presentation; }

  void say(std::string_view text) {
    if (text.empty() || output_error_) return;
    if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
      output_error_ = {errno, std::generic_category()};
  }

  // JSON has the standard output to itself.
  void say_aside(std::string_view text) {
    if (!shown().json) return say(text);
    std::cerr << text << std::flush;
  }

  void announce(std::string_view text) {
    if (!shown().quiet && !shown().json) say(text);
  }

  // Whatever fails after Ctrl-C may have failed because of it.
  int fail_with(std::string_view message) {
    host_.answer_promptly();
    return host_.should_cancel() ? complain("cancelled", kCancelled) : complain(message, kFailure);
  }

  template <class Call>
  int status_of(const Call& call) {
    try {
      return call();
    } catch (const Error& error) {
      return fail_with(error.what());
    } catch (const std::bad_alloc&) {
      return fail_with("out of memory");
    } catch (const std::exception& error) {
      return fail_with(std::string("internal error: ") + error.what());
    }
  }

  int perform() {
    const fs::path first = request_.paths.front(), last = request_.paths.back();
    if (request_.action == Action::Simplify) return simplify(first, last);
    if (request_.action == Action::Check) return check(first, last);
    if (request_.action == Action::Info) {
      const ModelInfo info = run_info(request_.job, first, host_);
      say(shown().json ? to_json(info) : format_info(info));
      return info.target && !info.target->remaining.empty() ? kFailure : 0;
    }
    const GraphDiff diff = run_diff(request_.job, first, last, host_);
    say(shown().json ? to_json(diff) : format_diff(diff, shown().lists_all ? SIZE_MAX : kUsualDiffLimit));
    return request_.job.check.runs > 0 ? check(first, last) : 0;
  }

  int check(const fs::path& original, const fs::path& other) {
    const CheckReport report = [&] {
      Progress progress(!shown().quiet);
      Job job = request_.job;
      job.check.on_progress = [&](const CheckProgress& step) { progress.set_check_step(step); };
      return run_check(std::move(job), original, other, host_);
    }();
    if (request_.action == Action::Check && shown().json) {
      say(to_json(report));
    } else {
      say_aside(format_check(report));
    }
    return report.verdict == Verdict::Passed ? 0 : kFailure;
  }

  int simplify(const fs::path& input, const fs::path& output) {
    const JobResult result = [&] {
      Progress progress(!shown().quiet);
      Job job = request_.job;
      if (!shown().json) job.warnings.clear();  // They have been printed.
      job.on_stage = [&](std::string_view stage) { progress.set_stage(stage); };
      job.check.on_progress = [&](const CheckProgress& step) { progress.set_check_step(step); };
      return run_simplify(std::move(job), input, output, host_);
    }();
    const Report& report = result.report;
    say(shown().json ? to_json(report) : format_report(report, shown(), wants_colour()));
    say_aside(result.profile);
    return report.check && report.check->verdict != Verdict::Passed ? kFailure : 0;
  }

  // A model that fails does not stop the others.
  int simplify_each(const std::vector<BatchEntry>& batch) {
    host_.begin_several_jobs();
    request_.job.memo = std::make_shared<DataFileMemo>();
    int worst = 0;
    for (const BatchEntry& entry : batch) {
      const std::string heading = printable(entry.input.string() + " -> " + entry.output.string());
      announce(heading + '\n');
      announce(kSimplifying);
      const int status = status_of([&] {
        stop_if_cancelled_by_now(host_);
        std::error_code ignored;  // Writing says what is wrong.
        if (fs::exists(entry.input, ignored)) fs::create_directories(entry.output.parent_path(), ignored);
        return simplify(entry.input, entry.output);
      });
      if (status == kCancelled) return status;
      if (status != 0) worst = complain("failed: " + heading, kFailure);
    }
    return worst;
  }

  Host& host_;
  Request request_;
  bool is_restarted_ = false;
  std::error_code output_error_;
};

}  // namespace

int run_command_line(const std::vector<std::string>& arguments, Host& host) { return CommandLine(host).run(arguments); }

}  // namespace onnxtrim
