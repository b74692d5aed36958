// TFRecords read alike from a file, a server and a command.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/dataset.h"
#include "stoker/pipeline/formats/tfrecord_reader.h"
#include "tests/pipeline/io/loopback_server.h"
#include "tests/pipeline/io/reading.h"

namespace stoker::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using End = Reply::End;

struct Records {
  Strings payloads;  // Or the problem, for a bad one.
  std::vector<std::uint64_t> resume_offsets;
};

Records records_of(const DataFile& file, const detail::ReaderTuning& tuning,
                   std::uint64_t from = 0) {
  BufferPool pool;
  const auto reader = detail::make_tfrecord_reader(file, tuning, pool);
  reader->seek(from);
  detail::ReadBlock<Record> block;
  Identity next;
  const std::stop_token never;
  for (bool more = true; more;) {
    RecordSink<Record> sink(block, next, block.records.bytes + 4096, never);
    more = reader->read(sink);
  }
  Records records{.resume_offsets = block.resume_offsets};
  for (auto& element : block.records.elements) {
    Record* record = element.value();
    if (record != nullptr && record->unfetched > 0) detail::fetch_tfrecord(file, *record, pool);
    records.payloads.push_back(record != nullptr ? std::string(record->bytes.text())
                                                 : message_of<DataError>([&] {
                                                     std::rethrow_exception(element.error());
                                                   }));
  }
  return records;
}

// The files of a folder, by each way that there is to reach them.
class RemoteRecords : public ::testing::Test {
 protected:
  Strings patterns_of(const std::string& name) const {
    return {folder / name, server.url(name), server.url(name + "?streamed"),
            "pipe:cat " + folder / name};
  }

  TempDir folder;
  LoopbackServer server{[this](const Request& request) {
    const std::size_t query = request.target.find('?');
    const bool streamed = query != std::string::npos;
    return Reply{.body = read_file(folder.path() + request.target.substr(0, query)),
                 .ranges = !streamed,
                 .end = streamed ? End::chunks : End::length};
  }};
};

TEST_F(RemoteRecords, ComeInTheSameOrderAndResumeExactly) {
  Strings payloads;
  for (std::size_t i = 0; i < 30; ++i) payloads.push_back(noise(i % 10 == 1 ? 40'000 : 300, i));
  const auto start = [](const std::string& pattern, const std::string& state = "") {
    return read(pattern, {.interleave = 1}).records().start({.state = state});
  };
  const auto take = [](Stream<Record>& stream, std::size_t most, Strings& into) {
    for (const Record& record : drain(stream, most)) into.emplace_back(record.bytes.text());
  };
  write_file(folder / "0", tfrecords({payloads.begin(), payloads.begin() + 10}));
  write_file(folder / "1", compressed(tfrecords({&payloads[10], &payloads[20]}), "gzip"));
  write_file(folder / "2", compressed(tfrecords({payloads.begin() + 20, payloads.end()}), "zstd"));
  for (const std::string& pattern : patterns_of("{0..2}")) {
    Strings found;
    std::string state;
    for (const std::size_t count : {5, 10, 10, 10}) {
      Stream<Record> stream = start(pattern, state);
      take(stream, count, found);
      state = stream.save();
    }
    EXPECT_TRUE(found == payloads) << pattern;
  }
}

TEST_F(RemoteRecords, ThatAreSteppedOverAreFetchedByTheirRange) {
  const Strings payloads{content(), "small", content().substr(5)};
  write_file(folder / "data", tfrecords(payloads));
  for (const std::string& pattern : patterns_of("data")) {
    EXPECT_TRUE(records_of(listed(pattern).at(0), {detail::Stepping::to_save_reading}).payloads ==
                payloads);
  }
  EXPECT_THAT(ranges_of(server), ::testing::Contains("0-700015"));
}

TEST_F(RemoteRecords, OverTheLimitCostOneErrorEachAlsoAfterAResume) {
  const detail::ReaderTuning tuning{.limits = {.max_record_size = 3}};
  const std::string file =
      tfrecords({"one", std::string(9000, 'x'), "two"}) + with_crc(little_endian(UINT64_MAX, 8));
  const auto refusal = [](const char* size) {
    return AllOf(HasSubstr(size), HasSubstr("--max_record_size"));
  };
  for (const char* compression : {"none", "gzip"}) {
    write_file(folder / "data", compressed(file, compression));
    for (const std::string& pattern : patterns_of("data")) {
      const DataFile data = listed(pattern).at(0);
      const Records all = records_of(data, tuning);
      ASSERT_THAT(all.payloads,
                  ElementsAre("one", refusal("9000"), "two", refusal("18446744073709551615")));
      EXPECT_THAT(records_of(data, tuning, all.resume_offsets[1]).payloads,
                  ElementsAre("two", refusal("18446744073709551615")));
      EXPECT_THAT(records_of(data, tuning, all.resume_offsets[3]).payloads, ElementsAre());
    }
  }
}

TEST_F(RemoteRecords, AreCutShortOnlyByTheDataAndAFailedCommandIsNotSkipped) {
  write_file(folder / "data", tfrecords(Strings(50, noise(84, 1))).substr(0, 4950));
  const auto count = [](const std::string& pattern, std::size_t& records) {
    Stream<Record> stream = read(pattern).records().start({.on_error = OnError::skip});
    for (records = 0; stream.next();) ++records;
  };
  std::size_t records = 0;
  for (const std::string& pattern : patterns_of("data")) {
    EXPECT_THAT(message_of<DataError>([&] { records_of(listed(pattern).at(0), {}); }),
                HasSubstr("record 49 at byte 4900: the record is cut short (50 of 100 bytes)"));
  }
  EXPECT_THAT(failure_of([&] { count("pipe:cat " + folder / "data" + "; exit 2", records); }),
              HasSubstr("status 2"));
  EXPECT_EQ(records, 49);
}

}  // namespace
}  // namespace stoker::testing
