#include "stoker/pipeline/text/megatron_writer.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "stoker/pipeline/io/atomic_file.h"
#include "stoker/pipeline/io/file.h"
#include "stoker/pipeline/text/token_file.h"
#include "stoker/pipeline/text/tokens.h"

namespace stoker::text {
class MegatronWriter::Files {
  // A file that is written a number at a time.
  class NumberFile {
   public:
    explicit NumberFile(const std::string& path) : file_(path) {}

    template <class Stored, class Numbers>
    void add_all(const Numbers& numbers) {
      constexpr std::size_t one_write = std::size_t{1} << 20U;
      const std::vector<Stored> stored(numbers.begin(), numbers.end());
      unwritten_.append(reinterpret_cast<const char*>(stored.data()),
                        std::span(stored).size_bytes());
      if (unwritten_.size() >= one_write) flush();
    }
    template <class Stored>
    void add(Stored number) {
      add_all<Stored>(std::span(&number, 1));
    }

    stoker::detail::AtomicFile& flush() {
      file_.write(unwritten_);
      unwritten_.clear();
      return file_;
    }

   private:
    stoker::detail::AtomicFile file_;
    std::string unwritten_;
  };

 public:
  explicit Files(std::string prefix)
      : prefix_(std::move(prefix)), bin_(std::make_unique<NumberFile>(prefix_ + ".bin")) {}

  void add(std::span<const Token> document) {
    if (!bin_) throw ConfigError("the files have been committed");
    const Token largest = document.empty() ? 0 : std::ranges::max(document);
    if (largest >= detail::masked) {
      throw ConfigError(
          "Megatron's files cannot say which tokens have no loss, and a token is below 2^31. Turn "
          "mask_prompts off, or keep the table.");
    }
    if (document.size() > INT32_MAX) throw Error("a document has over 2^31 tokens");
    if (largest > UINT16_MAX && !is_wide_) widen();
    is_wide_ ? bin_->add_all<std::int32_t>(document) : bin_->add_all<std::uint16_t>(document);
    lengths.push_back(static_cast<std::int32_t>(document.size()));
    tokens += document.size();
  }

  // An earlier index goes first, so that it is never beside other tokens than its own.
  void commit() {
    if (!bin_) throw ConfigError("the files have been committed");
    NumberFile index(prefix_ + ".idx");
    index.add_all<char>(detail::megatron_magic);
    index.add<std::uint64_t>(1);
    index.add(is_wide_ ? detail::megatron_int32 : detail::megatron_uint16);
    index.add<std::uint64_t>(lengths.size());
    index.add<std::uint64_t>(lengths.size() + 1);
    for (const std::int32_t length : lengths) index.add(length);
    for (std::int64_t offset = 0; const std::int64_t length : lengths)
      index.add(std::exchange(offset, offset + length * (is_wide_ ? 4 : 2)));
    for (std::uint64_t bound = 0; bound <= lengths.size(); ++bound) index.add(bound);
    index.flush();
    bin_->flush();
    std::filesystem::remove(prefix_ + ".idx");
    std::exchange(bin_, nullptr)->flush().commit();
    index.flush().commit();
  }

  std::vector<std::int32_t> lengths;
  std::uint64_t tokens = 0;

 private:
  // With a large vocabulary this comes within the first few documents.
  void widen() {
    constexpr std::uint64_t at_once = std::uint64_t{1} << 18U;
    const stoker::detail::File narrow(bin_->flush().temporary_path().string(), 0, 2 * tokens);
    auto wide = std::make_unique<NumberFile>(prefix_ + ".bin");
    for (std::uint64_t done = 0; done < tokens; done += at_once) {
      std::vector<std::uint16_t> some(std::min(at_once, tokens - done));
      narrow.read(2 * done, std::as_writable_bytes(std::span(some)));
      wide->add_all<std::int32_t>(some);
    }
    bin_ = std::move(wide);
    is_wide_ = true;
  }

  std::string prefix_;
  std::unique_ptr<NumberFile> bin_;
  bool is_wide_ = false;
};

MegatronWriter::MegatronWriter(const std::filesystem::path& prefix) {
  if (prefix.native().find("://") != std::string::npos)
    throw ConfigError("tokens are written only to files of this machine. Upload those afterwards.");
  files_ = std::make_unique<Files>(prefix.string());
}

MegatronWriter::~MegatronWriter() = default;

void MegatronWriter::add(std::span<const Token> document) {
  files_->add(document);
}

void MegatronWriter::add(const Record& document) {
  files_->add(detail::tokens_in(document.bytes));
}

void MegatronWriter::commit() {
  files_->commit();
}

std::uint64_t MegatronWriter::documents() const noexcept {
  return files_->lengths.size();
}

std::uint64_t MegatronWriter::tokens() const noexcept {
  return files_->tokens;
}

}  // namespace stoker::text
