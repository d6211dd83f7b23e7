#include "onnx/writer.h"

#include <algorithm>
#include <optional>
#include <system_error>
#include <utility>

#include "base/fail.h"
#include "base/folder_lock.h"
#include "onnx/encoder.h"

namespace onnxtrim {
namespace {

namespace fs = std::filesystem;

// A name that no other run picks, for when runs cannot take turns.
fs::path unique_data_path(const fs::path& path) {
  const std::string random = temporary_beside(path).filename().string().substr(kTemporaryPrefix.size());
  return fs::path(path) += fmt::format(".{}.data", random);
}

}  // namespace

std::string serialize_model(const Model& model, const ShouldCancel& should_cancel) {
  WireBytes contents = encode_model(model);
  if (contents.size() > kLargestMessage) {
    fail(ErrorKind::InvalidOption, "the result is over 2 GiB, which protobuf cannot hold; give an output path");
  }
  return std::move(contents).to_string(should_cancel);
}

StagedModel::StagedModel(const Model& model, fs::path path, const InputFiles& input, WriteOptions options)
    : model_(model), path_(std::move(path)), input_(input), options_(std::move(options)), watched_(input.opened) {
  const bool prefers_one_file = !options_.external_data && input.data.empty();
  if (prefers_one_file) layout_.model = encode_model(model);
  if (!prefers_one_file || layout_.model.size() > options_.largest_file) {
    const bool replaces_pair = !input.data.empty() && replaces_input(path_, input);
    std::optional<Destination> destination;
    if (replaces_pair)
      kept_ = destination.emplace(path_, input, *options_.memo, options_.should_cancel).files_to_keep(model);
    const fs::path data_path = fs::path(path_) += ".data";
    lay_out_for(data_path);
    if (!layout_.data.holes.empty() && !(destination && append_new_weights(*destination))) {
      // What was private stays private, and a first data file is as private as the model that it replaces a part of.
      std::error_code ignored;
      const fs::path& predecessor = replaces_pair ? input.data[0] : fs::exists(data_path, ignored) ? data_path : path_;
      data_file_ = stage(data_path, layout_.data, predecessor);
      return;
    }
  }
  model_file_ = stage(path_, layout_.model, path_);
}

// Returns false, and changes nothing, if no file may take the weights.
bool StagedModel::append_new_weights(Destination& destination) {
  const InputFile* file = destination.file_to_extend(kept_);
  if (file != nullptr) tail_ = FileTail::begin(*file, options_.should_cancel);
  if (!tail_) return false;
  layout_ = lay_out_with_data(model_, kept_, kept_.at(file), file->size());
  layout_.data.write_to(*tail_);
  tail_->finish();
  std::erase_if(watched_, [&](const auto& watched) { return watched.get() == file; });
  watched_.push_back(std::make_shared<const InputFile>(file->path()));
  return true;
}

void StagedModel::lay_out_for(const fs::path& data_path) {
  layout_ = lay_out_with_data(model_, kept_, data_path.filename().string());
}

std::unique_ptr<OutputFile> StagedModel::stage(const fs::path& path, const WireBytes& contents,
                                               const fs::path& predecessor) const {
  auto file = std::make_unique<OutputFile>(path, contents.size(), /*durable=*/replaces_input(path_, input_),
                                           options_.should_cancel);
  if (predecessor != path) file->adopt_permissions(predecessor);
  contents.write_to(*file);
  file->finish();
  return file;
}

OutputFile& StagedModel::stand_in() {
  if (!stand_in_) {
    const std::string location = data_file_->temporary_path().filename().string();
    stand_in_ = stage(path_, lay_out_with_data(model_, kept_, location).model, path_);
  }
  return *stand_in_;
}

const fs::path& StagedModel::preview() { return (data_file_ ? stand_in() : *model_file_).temporary_path(); }

// The last step before a rename.
void StagedModel::confirm() const {
  for (const auto& file : watched_) file->require_unchanged();
  stop_if_cancelled(options_.should_cancel);
}

WrittenFiles StagedModel::publish() {
  const FolderLock lock(folder_of(path_), options_.should_cancel);
  WrittenFiles written;
  std::optional<Destination> destination;
  if (data_file_ || !input_.data.empty()) destination.emplace(path_, input_, *options_.memo, options_.should_cancel);
  for (const auto& [file, location] : kept_) written.data.push_back(path_.parent_path() / location);
  std::ranges::sort(written.data);
  if (data_file_) {
    written.data.push_back(lock.is_held_by_another() ? unique_data_path(path_) : destination->choose_data_path());
    if (written.data.back() != data_file_->path()) lay_out_for(written.data.back());
    model_file_ = stage(path_, layout_.model, path_);
  }
  if (destination) written.left_over = destination->files_left_over(written.data);
  written.size = size();

  if (!data_file_) {
    confirm();
    model_file_->publish();
    if (tail_) tail_->keep();
  } else if (destination->is_in_use(written.data.back())) {
    replace_pair(written.data.back());
  } else {
    publish_with_data(written.data.back());
  }
  return written;
}

void StagedModel::publish_with_data(const fs::path& data_path) {
  std::error_code ignored;
  const bool can_be_undone = !fs::exists(fs::symlink_status(data_path, ignored));
  confirm();
  data_file_->publish_as(data_path);
  try {
    if (can_be_undone) confirm();
    model_file_->publish();
  } catch (...) {
    fs::remove(data_path, ignored);
    throw;
  }
}

// Two files cannot be replaced at once, and the old model over the new data would be silently wrong.
// So the stand-in holds the model's place meanwhile.
void StagedModel::replace_pair(const fs::path& data_path) {
  OutputFile& interim = stand_in();
  const fs::path spare = data_file_->temporary_path();
  confirm();
  interim.publish();
  data_file_->keep_temporary();
  std::error_code ignored;
  fs::remove(data_path, ignored);
  duplicate_file(spare, data_path);
  model_file_->publish();
  fs::remove(spare, ignored);
}

WrittenFiles write_model(const Model& model, const fs::path& path, const InputFiles& input,
                         const WriteOptions& options) {
  return StagedModel(model, path, input, options).publish();
}

}  // namespace onnxtrim
