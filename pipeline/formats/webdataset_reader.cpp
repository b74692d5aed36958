#include "stoker/pipeline/formats/webdataset_reader.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <utility>

#include <fmt/format.h>

#include "stoker/pipeline/formats/image_folder.h"
#include "stoker/pipeline/formats/read_plan.h"
#include "stoker/pipeline/formats/shard_index.h"
#include "stoker/pipeline/formats/side_files.h"
#include "stoker/pipeline/formats/webdataset.h"
#include "stoker/pipeline/formats/wire.h"
#include "stoker/pipeline/io/tar.h"
#include "stoker/pipeline/io/text.h"

namespace stoker::detail {
namespace {

struct MemberName {
  std::string key;
  std::string extension;
};

// Nothing for a member that belongs to no sample.
std::optional<MemberName> name_of(const TarMember& member) {
  const std::string_view path = member.name;
  const std::size_t dot = path.find('.', path.rfind('/') + 1);
  const std::string_view top = path.substr(0, path.find('/'));
  const bool is_metadata = top.starts_with("__") && top.ends_with("__");
  if (dot == std::string_view::npos || !member.linked.empty() || is_metadata || is_clutter(path)) {
    return std::nullopt;
  }
  return MemberName{std::string(path.substr(0, dot)), lower_case(path.substr(dot + 1))};
}

// The fields that lead up to the `size` bytes of one feature of a tf.Example.
std::string feature_head(std::string_view name, std::size_t size) {
  std::string head;
  const auto nest = [&](char tag) {
    std::string outer(1, tag);
    append_varint(outer, head.size() + size);
    head.insert(0, outer);
  };
  for (const char tag : {'\x0a', '\x0a', '\x12'}) nest(tag);
  std::string named;
  append_bytes_field(named, 1, name);
  head.insert(0, named);
  nest('\x0a');
  return head;
}

struct TarSample {
  // As ExampleBuilder would, but with one copy of the bytes.
  Buffer serialize(BufferPool& pool) const {
    std::vector<std::string> heads{feature_head(sample_key, key.size()) + key};
    std::size_t total = heads[0].size();
    for (const auto& [extension, content] : files) {
      total += heads.emplace_back(feature_head(extension, content.size())).size() + content.size();
    }
    std::string top(1, '\x0a');
    append_varint(top, total);
    total += top.size();
    Buffer example = total < large_record ? Buffer(total) : pool.acquire(total);
    auto* next = reinterpret_cast<char*>(example.data());
    const auto append = [&](std::string_view part) { next = std::ranges::copy(part, next).out; };
    auto head = heads.begin();
    append(top);
    append(*head++);
    for (const auto& [extension, content] : files) {
      append(*head++);
      append(content.text());
    }
    return example;
  }

  // One kind of image stands for another, as where jpg and png are mixed.
  bool has_all(std::span<const std::string> names) const {
    const auto has = [&](const std::string& name) {
      return is_image_ending(name) || files.contains(name);
    };
    return std::ranges::all_of(names, has) &&
           std::ranges::count_if(std::views::keys(files), is_image_ending) >=
               std::ranges::count_if(names, is_image_ending);
  }

  std::string key;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  std::uint64_t bytes = 0;
  std::map<std::string, Buffer> files;
  bool stepped_over = false;
  std::string problem;
};

Buffer content_of(const TarMember& member, ByteReader& in, std::size_t ahead) {
  if (in.fill(member.size, ahead)) return in.share(0, member.size);
  throw CutShort(fmt::format("the tar archive is cut short in '{}' ({} of {} bytes)", member.name,
                             in.buffered().size(), member.size));
}

class WebDatasetReader final : public Reader<Record> {
 public:
  WebDatasetReader(const DataFile& file, std::span<const std::string> usual,
                   const ReaderTuning& tuning, BufferPool& pool)
      : file_(&file), usual_(usual), tuning_(tuning), pool_(&pool) {}

  bool seek(std::uint64_t offset) override {
    searching_ = (offset & in_damage) != 0;
    refusing_ = (offset & at_refused) != 0;
    start_ = offset & ~(in_damage | at_refused);
    return true;
  }

  bool read(RecordSink<Record>& out) override {
    try {
      if (!in_) open(out.stop_token());
      if (searching_ && !find_header()) return !in_->buffered().empty();
      const bool has_more = read_members(out);
      in_->release_block();
      return has_more;
    } catch (const DataError& error) {
      throw DataError({file_->path, out.record(), tar_ ? tar_->offset() : 0}, error.what());
    }
  }

  std::size_t size_bytes() const override {
    const std::size_t held = sample_ && !sample_->stepped_over ? sample_->bytes : 0;
    return held + (in_ ? in_->size_bytes() : 0);
  }

 private:
  void open(const std::stop_token& stop) {
    File file(*file_, stop);
    const Compression compression = compression_of(file);
    in_.emplace(std::move(file), compression, *pool_, tuning_.whole_limit);
    in_->limit_expansion(tuning_.limits.max_expansion);
    skip_to(*in_, start_);
    tar_.emplace(*in_);
  }

  bool read_members(RecordSink<Record>& out) {
    try {
      // Members that are stepped over fill no sink.
      for (int count = 0; count < 512 && !out.full(); ++count) {
        if (!read_member(out)) return false;
        if (refusing_) break;  // So that the refusal need not wait for gigabytes to go by.
      }
      return true;
    } catch (const CutShort&) {
      give_if_whole(out);
      throw;
    } catch (const DataError& error) {
      give_if_whole(out);
      in_->fill(tar_block);  // It throws again if the damage lies below the archive.
      out.add_bad(DataError({file_->path, out.record(), tar_->offset()}, error.what()),
                  in_->offset() | in_damage);
      searching_ = true;
      return true;
    }
  }

  // False at the end of the archive.
  bool read_member(RecordSink<Record>& out) {
    if (const auto waiting = std::exchange(waiting_, std::nullopt)) {
      add_file(waiting->first, waiting->second, out);
      return true;
    }
    const std::uint64_t begin = tar_->end_of_member();
    const std::optional<TarMember> member = tar_->next();
    std::optional<MemberName> name = member ? name_of(*member) : std::nullopt;
    if (member && !name) {
      if (tuning_.passed_over != nullptr) ++*tuning_.passed_over;
      return true;
    }
    if (sample_ && (!name || name->key != sample_->key)) {
      after_damage_ ? give_if_whole(out) : give(out);
    }
    if (!member) return false;
    if (!sample_) sample_ = {.key = std::move(name->key), .begin = begin};
    if (refusing_) return true;
    if (out.full()) {
      waiting_.emplace(*member, std::move(name->extension));
    } else {
      add_file(*member, name->extension, out);
    }
    return true;
  }

  void add_file(const TarMember& member, const std::string& extension, RecordSink<Record>& out) {
    TarSample& sample = *sample_;
    if (sample.files.contains(extension) || extension == sample_key) {
      sample.problem = fmt::format("the sample '{}' has .{} twice", sample.key, extension);
    }
    // The headers count too, or a sample could have empty files without end.
    const std::uint64_t size = member.size + tar_block + extension.size();
    if (size > tuning_.limits.max_record_size - sample.bytes) {
      const std::string problem =
          fmt::format("'{}' brings its sample to {} bytes, above --max_record_size={}", member.name,
                      sample.bytes + size, tuning_.limits.max_record_size);
      out.add_bad(DataError({file_->path, out.record(), sample.begin}, problem),
                  sample.begin | at_refused);
      refusing_ = true;
      return;
    }
    sample.stepped_over |= steps_over(member.size);
    if (sample.problem.empty()) {
      Buffer content =
          sample.stepped_over ? Buffer() : content_of(member, *in_, out.wanted_bytes());
      sample.files.emplace(extension, std::move(content));
      sample.bytes += size;
    }
    sample.end = tar_->end_of_member();
  }

  // A step costs two more reads, which on remote storage are requests.
  bool steps_over(std::uint64_t size) const noexcept {
    if (tuning_.stepping == Stepping::to_index) return true;
    if (tuning_.stepping == Stepping::never || !in_->can_seek()) return false;
    if (size < large_record) return tuning_.steps_over_small() && !file_->remote;
    return size > tuning_.length_that_fits ||
           (tuning_.stepping == Stepping::to_save_reading && !file_->remote);
  }

  void give(RecordSink<Record>& out) {
    const TarSample sample = *std::exchange(sample_, std::nullopt);
    if (std::exchange(refusing_, false)) return;
    if (!sample.problem.empty()) {
      out.add_bad(DataError({file_->path, out.record(), sample.begin}, sample.problem), sample.end);
    } else if (sample.stepped_over) {
      out.add({.offset = sample.begin, .unfetched = sample.end - sample.begin}, sample.end);
    } else {
      out.add({.bytes = sample.serialize(*pool_), .offset = sample.begin}, sample.end);
    }
  }

  // The error for the damage stands for a sample that is not.
  void give_if_whole(RecordSink<Record>& out) {
    if (sample_ && !usual_.empty() && sample_->has_all(usual_)) give(out);
    sample_.reset();
    after_damage_ = refusing_ = false;
  }

  // Looks through a few blocks for a sound header.
  bool find_header() {
    const std::uint64_t rest = (tar_block - in_->offset() % tar_block) % tar_block;
    for (std::size_t tried = in_->skip(rest) ? 0 : SIZE_MAX; tried < 512; ++tried) {
      if (!in_->fill(tar_block, usual_block_bytes)) break;
      searching_ = !is_tar(in_->share(0, tar_block).text());
      if (!searching_) {
        tar_.emplace(*in_);
        after_damage_ = true;
        return true;
      }
      in_->consume(tar_block);
    }
    if (!in_->fill(tar_block, usual_block_bytes)) in_->consume(in_->buffered().size());
    return false;
  }

  const DataFile* file_;
  std::span<const std::string> usual_;
  ReaderTuning tuning_;
  BufferPool* pool_;
  std::optional<ByteReader> in_;
  std::optional<TarReader> tar_;
  std::optional<TarSample> sample_;
  /// A member and its extension. Its header has ended a block, and its bytes belong to the next.
  std::optional<std::pair<TarMember, std::string>> waiting_;
  std::uint64_t start_ = 0;
  bool searching_ = false;
  bool after_damage_ = false;
  bool refusing_ = false;  // The sample has been reported, and its other files are dropped.
};

}  // namespace

std::unique_ptr<Reader<Record>> make_webdataset_reader(const DataFile& file,
                                                       std::span<const std::string> usual,
                                                       const ReaderTuning& tuning,
                                                       BufferPool& pool) {
  return std::make_unique<WebDatasetReader>(file, usual, tuning, pool);
}

bool is_image_ending(std::string_view name) {
  return name.find('.') == std::string_view::npos && has_image_name({"." + std::string(name)});
}

void fetch_webdataset_sample(const DataFile& file, Record& record, BufferPool& pool,
                             const std::stop_token& stop) {
  const std::uint64_t length = std::exchange(record.unfetched, 0);
  ByteReader in(File(file, stop), Compression::none, pool);
  in.skip(record.offset);
  in.fill(std::min<std::uint64_t>(length, std::uint64_t{4} << 20U));
  TarSample sample;
  for (TarReader tar(in); tar.end_of_member() < record.offset + length;) {
    std::optional<TarMember> member;
    try {
      member = tar.next();
    } catch (const DataError&) {
      throw_moved_record(file, record.offset);
    }
    if (!member || tar.end_of_member() > record.offset + length)
      throw_moved_record(file, record.offset);
    if (std::optional<MemberName> name = name_of(*member)) {
      if (!sample.files.empty() && name->key != sample.key) throw_moved_record(file, record.offset);
      sample.key = std::move(name->key);
      sample.files.emplace(std::move(name->extension), content_of(*member, in, 0));
    }
  }
  record.bytes = sample.serialize(pool);
}

}  // namespace stoker::detail
