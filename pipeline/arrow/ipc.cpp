// Arrow's own format. A file is a stream between two marks, so both are read as streams: Arrow's
// readers of them can neither step over a batch nor count its rows without reading it.

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/message.h>
#include <arrow/ipc/options.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "stoker/pipeline/arrow/columns.h"
#include "stoker/pipeline/arrow/parts.h"

namespace stoker::detail {
namespace {

namespace ipc = arrow::ipc;

// Where one message lies.
struct MessagePlace {
  ipc::MessageType type = ipc::MessageType::NONE;
  std::int64_t header = 0;
  std::int64_t body = 0;
  std::int64_t end = 0;
  std::int64_t rows = 0;
};

// Gives Arrow's reader of streams the messages that it is told to.
class ListedMessages final : public ipc::MessageReader {
 public:
  ListedMessages(InputFile& file, std::vector<MessagePlace>& places)
      : file_(&file), places_(&places) {}

  arrow::Result<std::unique_ptr<ipc::Message>> ReadNextMessage() override {
    if (places_->empty()) return nullptr;
    const MessagePlace place = places_->front();
    places_->erase(places_->begin());
    ARROW_ASSIGN_OR_RAISE(auto header, file_->ReadAt(place.header, place.body - place.header));
    ARROW_ASSIGN_OR_RAISE(auto body, file_->ReadAt(place.body, place.end - place.body));
    return ipc::Message::Open(std::move(header), std::move(body));
  }

 private:
  InputFile* file_;
  std::vector<MessagePlace>* places_;
};

// The part of a file that is one message's body.
// NOLINTNEXTLINE(misc-multiple-inheritance): the bases are those of Arrow's class.
class MessageBody final : public arrow::io::RandomAccessFile {
 public:
  MessageBody(InputFile& file, const MessagePlace& place)
      : file_(&file), begin_(place.body), size_(place.end - place.body) {}

  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }
  arrow::Result<std::int64_t> Tell() const override { return position_; }
  arrow::Result<std::int64_t> GetSize() override { return size_; }
  arrow::Status Seek(std::int64_t position) override {
    position_ = std::clamp<std::int64_t>(position, 0, size_);
    return arrow::Status::OK();
  }
  arrow::Result<std::int64_t> Read(std::int64_t count, void* out) override {
    const std::int64_t offset = advance(count);
    return file_->ReadAt(offset, count, out);
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t count) override {
    const std::int64_t offset = advance(count);
    return file_->ReadAt(offset, count);
  }

 private:
  std::int64_t advance(std::int64_t& count) {
    count = std::clamp<std::int64_t>(count, 0, size_ - position_);
    return begin_ + std::exchange(position_, position_ + count);
  }

  InputFile* file_;
  std::int64_t begin_;
  std::int64_t size_;
  std::int64_t position_ = 0;
};

class IpcTable final : public BatchedTable {
 public:
  IpcTable(const DataFile& file, const std::stop_token& stop) : BatchedTable(file, stop) {
    options_.memory_pool = &pool();
    options_.use_threads = false;
    input()->guarded([&] {
      constexpr std::string_view mark = "ARROW1";
      is_stream_ = read(0, std::min(input()->size(), std::ssize(mark)))->ToString() != mark;
      // The mark is padded with zeros, by some writers to 64 bytes.
      for (next_ = is_stream_ ? 0 : 8; !is_stream_ && word_at(next_) == 0;) next_ += 8;
      if (!walk() || messages_[0].type != ipc::MessageType::SCHEMA)
        throw std::runtime_error("it begins with no schema");
      set_schema(checked(ipc::ReadSchema(
          *checked(ipc::Message::Open(header_of(messages_[0]), nullptr)), &dictionaries_)));
    });
    if (!schema()->is_native_endian()) throw DataError("its numbers are big-endian");
  }
  IpcTable(const IpcTable&) = delete;
  IpcTable& operator=(const IpcTable&) = delete;
  ~IpcTable() override { end(); }

  std::optional<std::uint64_t> rows_in(std::size_t group) override {
    while (batches_.size() <= group) {
      if (!input()->guarded([&] { return walk(); })) return std::nullopt;
    }
    return messages_[batches_[group]].rows;
  }

  std::uint64_t bytes_in(std::size_t group) const override {
    const MessagePlace& place = messages_[batches_[group]];
    return static_cast<std::uint64_t>(place.end - place.body);
  }

 private:
  std::shared_ptr<arrow::Buffer> read(std::int64_t offset, std::int64_t count) const {
    if (count < 0 || count > input()->size() - offset)
      throw std::runtime_error("it ends within a message");
    return checked(input()->ReadAt(offset, count));
  }
  std::shared_ptr<arrow::Buffer> header_of(const MessagePlace& place) const {
    return read(place.header, place.body - place.header);
  }
  std::int32_t word_at(std::int64_t offset) const {
    std::int32_t word = 0;
    std::memcpy(&word, read(offset, sizeof(word))->data(), sizeof(word));
    return word;
  }

  // Notes the next message, without reading its body. Returns false after the last. A stream may
  // end with no mark, and before version 0.15 a message began with none.
  bool walk() {
    if (is_stream_ && next_ == input()->size()) return false;
    MessagePlace place{.header = next_ + 4};
    std::int32_t size = word_at(next_);
    if (size == -1) size = word_at(std::exchange(place.header, place.header + 4));
    if (size == 0) return false;
    place.body = place.header + size;
    const std::shared_ptr<arrow::Buffer> header = header_of(place);
    const auto message = checked(ipc::Message::Open(header, nullptr));
    if (message->body_length() < 0 || message->body_length() > input()->size() - place.body)
      throw std::runtime_error("it ends within a record batch");
    place.type = message->type();
    place.end = place.body + message->body_length();
    if (place.type == ipc::MessageType::RECORD_BATCH) {
      MessageBody body(*input(), place);
      place.rows = checked(ipc::ReadRecordBatch(*header, arrow::schema(arrow::FieldVector()),
                                                &dictionaries_, options_, &body))
                       ->num_rows();
      if (!std::in_range<std::uint32_t>(place.rows))
        throw std::runtime_error("a record batch claims an impossible number of rows");
      batches_.push_back(messages_.size());
    }
    next_ = place.end;
    messages_.push_back(place);
    return true;
  }

  void open_group(std::size_t group) override { unread_ = batches_[group]; }
  void close_group() override { unread_.reset(); }

  std::shared_ptr<arrow::RecordBatch> next_batch() override {
    if (!unread_) return nullptr;
    const std::size_t index = *std::exchange(unread_, std::nullopt);
    ipc::IpcReadOptions options = options_;
    options.included_fields = chosen_fields();
    std::shared_ptr<arrow::RecordBatch> batch;
    if (dictionaries_.fields().num_fields() == 0) {
      MessageBody body(*input(), messages_[index]);
      batch = checked(ipc::ReadRecordBatch(*header_of(messages_[index]), schema(), &dictionaries_,
                                           options, &body));
    } else {
      batch = read_with_dictionaries(index, options);
    }
    // Nothing else has looked at its offsets.
    if (batch) check(batch->ValidateFull());
    return batch;
  }

  // Only Arrow's reader of streams can take in dictionaries. It is given those before the batch.
  std::shared_ptr<arrow::RecordBatch> read_with_dictionaries(std::size_t index,
                                                             const ipc::IpcReadOptions& options) {
    auto stream = std::exchange(stream_, nullptr);  // A failure leaves none.
    if (!stream || index < given_) {
      to_give_ = {messages_[0]};
      given_ = 1;
      stream = checked(ipc::RecordBatchStreamReader::Open(
          std::make_unique<ListedMessages>(*input(), to_give_), options));
    }
    for (; given_ <= index; ++given_) {
      if (given_ == index || messages_[given_].type == ipc::MessageType::DICTIONARY_BATCH)
        to_give_.push_back(messages_[given_]);
    }
    std::shared_ptr<arrow::RecordBatch> batch = checked(stream->Next());
    stream_ = std::move(stream);
    return batch;
  }

  ipc::IpcReadOptions options_;
  ipc::DictionaryMemo dictionaries_;
  bool is_stream_ = true;
  std::int64_t next_ = 0;
  std::vector<MessagePlace> messages_;
  std::vector<std::size_t> batches_;  // Places in `messages_`.
  std::optional<std::size_t> unread_;

  std::vector<MessagePlace> to_give_;
  std::size_t given_ = 0;
  std::shared_ptr<ipc::RecordBatchStreamReader> stream_;
};

}  // namespace

std::unique_ptr<TableFile> open_ipc_file(const DataFile& file, const std::stop_token& stop) {
  return std::make_unique<IpcTable>(file, stop);
}

}  // namespace stoker::detail
