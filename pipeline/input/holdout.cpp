#include "stoker/pipeline/input/holdout.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "stoker/pipeline/core/suggest.h"
#include "stoker/pipeline/dataset/mixture.h"
#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/io/byte_reader.h"
#include "stoker/pipeline/io/remote/names.h"
#include "stoker/runtime/random.h"
#include "stoker/runtime/state/state.h"

namespace stoker::detail {
namespace {

// Sides depend on it, so it must never change. A remote file's start is at hand up to this length.
constexpr std::size_t keyed_bytes = 1024;

std::uint64_t key_of_name(const DataFile& file) {
  return stable_hash(std::filesystem::path(private_name(file)).filename().string());
}

// Holds out the images with the lowest keys, but never a class's last.
void keep_side(std::vector<DataFile>& images, const InputOptions& options) {
  if (images.empty()) return;
  std::vector<std::pair<std::uint64_t, std::size_t>> ranked;
  ranked.reserve(images.size());
  for (const DataFile& image : images) ranked.emplace_back(key_of_name(image), ranked.size());
  std::ranges::sort(ranked);
  // A table may have several rows for one image, and the first stands for them all.
  const auto is_repeat = [&](const auto& a, const auto& b) {
    return images[a.second].path == images[b.second].path;
  };
  ranked.erase(std::ranges::unique(ranked, is_repeat).begin(), ranked.end());
  const auto held = std::min<std::size_t>(
      std::llround(options.validation_split * static_cast<double>(ranked.size())),
      ranked.size() - 1);
  std::vector<DataFile> side;
  for (std::size_t rank = 0; rank < ranked.size(); ++rank) {
    if ((rank < held) != options.is_training) side.push_back(images[ranked[rank].second]);
  }
  images = std::move(side);
}

// One side of a split of files of records. Copies share the keys that have been read.
class SideOfRecords {
 public:
  SideOfRecords(const Catalog& data, const InputOptions& options)
      : data_(data.shared_from_this()),
        keys_(std::make_shared<std::vector<std::atomic<std::uint64_t>>>(data.files().size())),
        share_(options.validation_split),
        by_name_(options.split_by == "name"),
        training_(options.is_training) {}

  bool has(const Identity& record, const std::stop_token& stop) const {
    std::atomic<std::uint64_t>& known = (*keys_)[record.file];
    std::uint64_t key = known.load(std::memory_order_relaxed);
    if (key == 0) {
      const DataFile& file = data_->files()[record.file];
      key = by_name_ ? key_of_name(file) : in_file(file, [&] { return content_key(file, stop); });
      known.store(key, std::memory_order_relaxed);
    }
    return Random{key, record.record}.chance(share_) != training_;
  }

  void operator()(Record&& record, Chunk<Record>& out, Context& context) const {
    if (has(context.identity(), context.stop_token()))
      out.add(context.identity(), std::move(record));
  }

  void save(StateWriter& state) const {
    state.section(section);
    write_or_check(state);
  }

  // A state that does not describe its split is from a release that had only the split by name.
  void restore(StateReader& state) const {
    if (StateReader(state).text("section") == section) {
      state.section(section);
      write_or_check(state);
    } else if (!by_name_) {
      throw StateMismatch(
          "the saved state has no validation_split, or is from a release that held records out by "
          "their files' names. Restore it with what it was saved with, and then add "
          "--split_by=name.");
    }
  }

 private:
  static constexpr std::string_view section = "validation_split";

  template <class State>
  void write_or_check(State& state) const {
    state.setting("validation_split", fmt::to_string(share_));
    state.setting("split_by", by_name_ ? "name" : "content");
    state.setting("is_training", training_ ? "true" : "false");
  }

  std::shared_ptr<const Catalog> data_;
  std::shared_ptr<std::vector<std::atomic<std::uint64_t>>> keys_;  // 0 until it is read.
  double share_;
  bool by_name_;
  bool training_;
};

bool splits_records(const Catalog& data, const InputOptions& options) {
  if (!splits(options)) return false;
  if (!data.info().holds_out_files) return true;
  if (options.split_by != "content") return false;
  throw ConfigError(
      "split_by=content is for shards. These files are held out whole, by their names, so leave it "
      "out.");
}

}  // namespace

bool splits(const InputOptions& options) {
  const std::string& rule = options.split_by;
  if (!rule.empty() && rule != "content" && rule != "name")
    throw_unknown_name("split_by", rule, std::vector<std::string>{"content", "name"});
  const double share = options.validation_split;
  if (share >= 0 && share < 1) return share > 0;
  throw ConfigError(
      fmt::format("validation_split is {}, but must be a share below 1, such as 0.2.", share));
}

std::uint64_t content_key(const DataFile& file, const std::stop_token& stop) {
  const File opened(file, stop);
  const bool plain = compression_of(opened) == Compression::none;
  return stable_hash(plain ? opened.head(keyed_bytes) : decompressed_head(opened, keyed_bytes));
}

std::shared_ptr<const Catalog> side_of_folder(std::shared_ptr<const Catalog> data,
                                              const InputOptions& options) {
  if (!splits(options) || !is_image_folder(*data)) return data;
  auto side =
      with_fewer_images(*data, [&](std::vector<DataFile>& images) { keep_side(images, options); });
  if (!side->files().empty()) return side;
  throw ConfigError(
      fmt::format("validation_split={} holds out none of these {} images. Raise it, or add images.",
                  options.validation_split, data->files().size()));
}

std::function<bool(const Identity&)> side_of_records(const Catalog& data,
                                                     const InputOptions& options) {
  if (const auto* mixture = dynamic_cast<const Mixture*>(&data);
      mixture != nullptr && splits(options)) {
    // Image files have been held out already, and a part of shards beside them has not.
    const auto is_split = [](const auto& part) { return part->info().holds_out_files; };
    if (std::ranges::all_of(mixture->parts(), is_split)) return nullptr;
    return [mixture, is_split, side = SideOfRecords(data, options)](const Identity& record) {
      return is_split(mixture->parts()[record.source]) || side.has(record, {});
    };
  }
  if (!splits_records(data, options)) return nullptr;
  return [side = SideOfRecords(data, options)](const Identity& record) {
    return side.has(record, {});
  };
}

std::function<Flow<Record>(Flow<Record>)> side_filter(const Catalog& data,
                                                      const InputOptions& options) {
  if (!splits_records(data, options)) return nullptr;
  return [side = SideOfRecords(data, options)](Flow<Record> records) {
    Chain<Record> chain = chain_of(std::move(records));
    const std::uint64_t salt = chain.blueprint().next_salt();
    return flow_of(std::move(chain).then<MapStage<Record, Record, SideOfRecords>>(
        Blueprint::Role::one_to_many, side, MapOptions{.name = "split"}, Outputs::any_number,
        salt));
  };
}

}  // namespace stoker::detail
