// Bytes from servers and commands.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <filesystem>
#include <future>
#include <map>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include "stoker/pipeline/io/remote/curl_library.h"
#include "stoker/pipeline/io/remote/names.h"
#include "tests/pipeline/io/loopback_server.h"
#include "tests/pipeline/io/reading.h"
#include "tests/support/waiting.h"

namespace stoker::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using detail::ByteReader;
using detail::Compression;
using detail::File;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;
using End = Reply::End;

std::string part_of(const File& file, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  file.read(offset, std::as_writable_bytes(std::span(bytes)));
  return bytes;
}

void expect_cancelled(const DataFile& file, const std::function<bool()>& is_waiting) {
  const std::stop_source source;
  auto reading = std::async(std::launch::async, [&] {
    return message_of<Cancelled>([&] { all_of(file, source.get_token()); });
  });
  EXPECT_TRUE(eventually(is_waiting));
  EXPECT_EQ(reading.wait_for(20ms), std::future_status::timeout);
  source.request_stop();
  EXPECT_EQ(reading.wait_for(30s), std::future_status::ready);
  EXPECT_THAT(reading.get(), HasSubstr("cancelled"));
}

TEST(Http, ReadingStraightThroughIsOneRequestOnTheListingsConnection) {
  const LoopbackServer server([](const Request&) { return Reply{content()}; });
  const DataFile file = listed(server.url()).at(0);
  EXPECT_EQ(file.size, 700'000);
  EXPECT_EQ(File(file).head(512), content().substr(0, 512));
  BufferPool pool;
  ByteReader in(File(file), Compression::none, pool);
  EXPECT_TRUE(in.can_seek());
  for (std::size_t at = 0; at < 700'000; at += 70'000) {
    ASSERT_TRUE(in.fill(1000));
    EXPECT_EQ(in.share(0, 1000).text(), content().substr(at, 1000));
    in.skip(70'000);
  }
  EXPECT_THAT(ranges_of(server), ElementsAre("0-1023", "0-699999"));
  EXPECT_EQ(server.connections(), 1);
}

TEST(Http, SmallReadsFromManyThreadsShareTheirConnections) {
  const LoopbackServer server([](const Request&) { return Reply{content()}; });
  const DataFile file = listed(server.url()).at(0);
  const File shared(file);
  const auto read_some = [&](std::size_t thread) {
    for (std::size_t at = thread; at < 690'000; at += 69'001) {
      EXPECT_EQ(part_of(File(file), at, 300), content().substr(at, 300));
      EXPECT_EQ(part_of(shared, at, 9000), content().substr(at, 9000));
    }
  };
  {
    std::array<std::jthread, 3> threads;
    for (std::size_t i = 0; i < threads.size(); ++i) threads[i] = std::jthread(read_some, i);
  }
  EXPECT_LE(server.connections(), 3);
  EXPECT_EQ(part_of(File(file, 5000, 100), 10, 20), content().substr(5010, 20));
  EXPECT_EQ(server.requests().back().range, "5010-5029");
}

TEST(Http, GoesOnFromTheLastByteAfterEachDrop) {
  const LoopbackServer server(
      [](const Request&) { return Reply{.body = content(), .cut = 300'000}; });
  EXPECT_TRUE(all_of(server.url(), {.timeout = 600s, .retries = 1}) == content());
  EXPECT_THAT(ranges_of(server),
              ElementsAre("0-1023", "0-699999", "300000-699999", "600000-699999"));
}

TEST(Http, OutlastsAStallAndA503) {
  std::atomic<bool> stalled = false;
  const LoopbackServer server([&](const Request& request) {
    if (request.number == 0 || request.number == 2) return Reply{"busy", 503};
    if (request.range != "0-699999" || stalled.exchange(true)) return Reply{content()};
    return Reply{.body = content(), .cut = 5000, .stalls = true};
  });
  EXPECT_TRUE(all_of(server.url(), {.timeout = 200ms, .retries = 100}) == content());
  EXPECT_TRUE(stalled);
}

TEST(Http, ReadsFromServersWithNoRangesOrNoLengthEvenWhenTheyDrop) {
  for (const Reply& kind :
       {Reply{.ranges = false, .end = End::length}, Reply{.ranges = false, .end = End::chunks},
        Reply{.ranges = false, .end = End::closing}, Reply{.end = End::chunks},
        Reply{.end = End::closing}}) {
    SCOPED_TRACE(::testing::Message() << kind.ranges << static_cast<int>(kind.end));
    const LoopbackServer server([&](const Request& request) {
      Reply reply = kind;
      reply.body = content();
      if (request.number == 1) reply.cut = 123'456;
      return reply;
    });
    const DataFile file = listed(server.url()).at(0);
    EXPECT_FALSE(detail::can_seek(file));
    EXPECT_EQ(file.size, kind.end == End::length ? 700'000 : 0);
    EXPECT_TRUE(all_of(file) == content());
    EXPECT_EQ(part_of(File(file), 600'000, 10), content().substr(600'000, 10));
  }
}

TEST(Http, AsksForTheRestOfARangeThatTheServerShortened) {
  const LoopbackServer server(
      [](const Request&) { return Reply{.body = content(), .longest_range = 250'000}; });
  EXPECT_TRUE(all_of(server.url(), {.timeout = 600s, .retries = 0}) == content());
}

TEST(Http, ReadsEmptyAndTinyFiles) {
  const LoopbackServer server(
      [](const Request& request) { return Reply{request.target.substr(1)}; });
  EXPECT_EQ(all_of(server.url("")), "");
  EXPECT_EQ(all_of(server.url("a b")), "a%20b");
}

TEST(Http, AFailureThatOutlastsTheRetriesIsAnErrorAndNoShortFile) {
  const LoopbackServer server([](const Request& request) {
    return request.number < 2 ? Reply{.body = content(), .cut = 2000} : Reply{"", 503};
  });
  EXPECT_THAT(failure_of([&] { all_of(server.url(), {.timeout = 600s, .retries = 1}); }),
              AllOf(HasSubstr(server.url() + " at byte 2000"), HasSubstr("503"),
                    HasSubstr("--http_retries")));
  EXPECT_EQ(server.requests().size(), 3);

  const LoopbackServer silent(
      [](const Request&) { return Reply{.body = content(), .cut = 0, .stalls = true}; });
  EXPECT_THAT(failure_of([&] { listed(silent.url(), {.timeout = 20ms, .retries = 0}); }),
              HasSubstr("nothing came for 0.02 s (--http_timeout)"));
}

TEST(Http, AFileThatChangesBetweenRequestsIsAnError) {
  const LoopbackServer server([](const Request& request) {
    const bool later = request.range != "0-1023";
    if (request.target == "/size") return Reply{content() + (later ? "more" : "")};
    return Reply{.body = content(), .headers = later ? "ETag: \"b\"\r\n" : "etag: \"a\"\r\n"};
  });
  EXPECT_THAT(failure_of([&] { all_of(server.url("size")); }),
              AllOf(HasSubstr("has changed"), HasSubstr("had 700000 bytes, and has 700004")));
  EXPECT_THAT(failure_of([&] { all_of(server.url("tag")); }), HasSubstr("was \"a\", and is \"b\""));
}

TEST(Http, FollowsRedirectsOnlyToHttp) {
  const TempDir folder;
  write_file(folder / "local", "local");
  const LoopbackServer server([&](const Request& request) {
    if (request.target == "/data") return Reply{content()};
    const std::map<std::string, std::string> places{
        {"/moved", "/data"}, {"/loop", "/loop"}, {"/file", "file://" + folder / "local"}};
    return Reply{"moved", 302, "ETag: \"r\"\r\nLocation: " + places.at(request.target) + "\r\n"};
  });
  EXPECT_TRUE(all_of(server.url("moved")) == content());
  EXPECT_THAT(failure_of([&] { listed(server.url("loop")); }), HasSubstr("redirects"));
  EXPECT_THAT(failure_of([&] { listed(server.url("file")); }), HasSubstr("Only http and https"));
}

TEST(Http, NamesRangesAndShardsAndTheFirstThatIsMissing) {
  const LoopbackServer server(
      [](const Request& request) { return Reply{"x", request.target < "/s-12" ? 200 : 404}; });
  EXPECT_THAT(
      names_of(server.url("{a,b}-{08..09}")),
      ElementsAre(server.url("a-08"), server.url("a-09"), server.url("b-08"), server.url("b-09")));
  EXPECT_THAT(names_of(server.url("a@2.gz?key=1")),
              ElementsAre(server.url("a-00000-of-00002.gz"), server.url("a-00001-of-00002.gz")));
  EXPECT_THAT(names_of(server.url("get?id={1,2,1}")),
              ElementsAre(server.url("get"), server.url("get#2")));
  EXPECT_EQ(message_of<ConfigError>([&] { listed(server.url("s-{10..15}")); }),
            "no file matches '" + server.url("s-12") + "': the server answered 404");
}

TEST(Http, ListsManyShardsAtOnce) {
  std::mutex mutex;
  std::condition_variable arrived;
  int waiting = 0;
  const LoopbackServer server([&](const Request&) {
    std::unique_lock lock(mutex);
    ++waiting;
    arrived.notify_all();
    return Reply{"x", arrived.wait_for(lock, 60s, [&] { return waiting >= 16; }) ? 200 : 404};
  });
  EXPECT_EQ(listed(server.url("{000..099}")).size(), 100);
  EXPECT_EQ(server.requests().size(), 100);
}

TEST(Http, SendsAPasswordAndAQueryButNeverShowsThem) {
  const LoopbackServer server([](const Request& request) {
    return Reply{tfrecords({"one"}), request.target.starts_with("/data") ? 200 : 403};
  });
  const auto open = [&](const std::string& path, const std::string& secret) {
    const std::string url = "http://me:" + secret + "@" + server.host() + path + "?sig=" + secret;
    return open_data({&url, 1}, {.remote = patient});
  };
  const auto catalog = open("/data", "secret");
  EXPECT_EQ(server.requests().at(0).target, "/data?sig=secret");
  EXPECT_THAT(server.requests().at(0).headers, HasSubstr("Basic bWU6c2VjcmV0"));
  EXPECT_EQ(catalog->name(), server.url("data"));
  EXPECT_EQ(catalog->fingerprint(), open("/data", "renewed")->fingerprint());
  EXPECT_NE(catalog->fingerprint(), open("/data2", "secret")->fingerprint());
  EXPECT_THAT(failure_of([&] { open("/other", "secret"); }),
              AllOf(HasSubstr("403"), Not(HasSubstr("secret"))));

  EXPECT_EQ(detail::without_secrets("https://me:a/b?c@host/x"), "https://host/x");
  EXPECT_EQ(detail::without_url_secrets("pipe:curl 'http://me:pw@host:80/x?sig=1' | cat"),
            "pipe:curl 'http://host:80/x' | cat");
}

TEST(Http, AStallAndAPauseEndOnTheStopToken) {
  for (const Reply& later : {Reply{.body = content(), .cut = 10, .stalls = true},
                             Reply{"", 503, "Retry-After: 60\r\n"}}) {
    const LoopbackServer server(
        [&](const Request& request) { return request.number == 0 ? Reply{content()} : later; });
    expect_cancelled(listed(server.url()).at(0), [&] { return server.requests().size() == 2; });
  }
}

TEST(Http, SaysWhatToInstallWithoutLibcurl) {
  EXPECT_THAT(failure_of([] { detail::CurlLibrary(std::array{"libcurl-absent.so"}); }),
              AllOf(HasSubstr("libcurl-absent.so"), HasSubstr("libcurl4")));
}

TEST(Command, HasRangesButLeavesTheShellItsOwnBraces) {
  const std::vector<DataFile> range = listed("pipe:echo {08..09}");
  EXPECT_EQ(range.size(), 2);
  EXPECT_EQ(all_of(range.at(1)), "09\n");
  EXPECT_EQ(all_of("pipe:x=1; { echo a,b ${x}; } | awk '{print $1,$2}'; cat"), "a,b 1\n");
  EXPECT_THROW(listed("pipe: "), ConfigError);
}

TEST(Command, RunsAgainOnlyToGoBack) {
  const TempDir folder;
  write_file(folder / "data", content());
  const DataFile file = listed("pipe:cd " + folder.path() + "; printf x >>runs; cat data").at(0);
  EXPECT_FALSE(detail::can_seek(file));
  const File opened(file);
  EXPECT_EQ(opened.head(12), content().substr(0, 12));
  EXPECT_EQ(part_of(opened, 0, 2000), content().substr(0, 2000));
  EXPECT_EQ(part_of(opened, 600'000, 10), content().substr(600'000, 10));
  EXPECT_EQ(File(file).head(512), content().substr(0, 512));
  EXPECT_EQ(read_file(folder / "runs"), "x");
  EXPECT_EQ(part_of(opened, 5, 10), content().substr(5, 10));
  EXPECT_EQ(read_file(folder / "runs"), "xx");
  EXPECT_THROW(part_of(opened, 699'999, 2), DataError);
}

TEST(Command, RunsOnceToShowWhatItsGzipHolds) {
  const TempDir folder;
  write_file(folder / "data", compressed(content(), "gzip"));
  const DataFile file = listed("pipe:cd " + folder.path() + "; printf x >>runs; cat data").at(0);
  for (int i = 0; i < 2; ++i)
    EXPECT_EQ(detail::decompressed_head(file, 512), content().substr(0, 512));
  EXPECT_EQ(read_file(folder / "runs"), "x");
}

TEST(Command, ThatFailsIsAnErrorWithItsStatusAndItsLastWords) {
  const TempDir folder;
  write_file(folder / "script", "echo data; seq 100000 >&2; echo 'at http://h/x?42' >&2; exit 3");
  const std::string message = failure_of([&] { all_of("pipe:sh " + folder / "script"); });
  EXPECT_THAT(message, AllOf(HasSubstr("failed with status 3"), EndsWith("100000\nat http://h/x")));
  EXPECT_LT(message.size(), 1300);
  EXPECT_THAT(failure_of([] { all_of("pipe:echo data; kill -9 $$"); }), HasSubstr("signal 9"));
  EXPECT_THAT(failure_of([] { all_of("pipe:exec >&-; sleep 0.02; exit 1"); }),
              HasSubstr("status 1"));
  EXPECT_THAT(failure_of([] { all_of("pipe:kill -TTIN $$"); }), HasSubstr("wants the terminal"));
}

TEST(Command, FailsWithAnyPartOfAPipelineUnlessToldNotTo) {
  EXPECT_THAT(failure_of([] { all_of("pipe:(echo data; exit 4) | cat"); }), HasSubstr("status 4"));
  EXPECT_EQ(all_of("pipe:set +o pipefail; yes | head -n 2"), "y\ny\n");
}

TEST(Command, ClosingEarlyEndsAllThatItStartedAndLeavesNoZombie) {
  const std::string ids =
      part_of(File(listed("pipe:sleep 600 & printf '%10d%10d' $$ $!; wait").at(0)), 0, 20);
  EXPECT_EQ(waitpid(std::stoi(ids.substr(0, 10)), nullptr, WNOHANG), -1);
  EXPECT_TRUE(eventually([&] {
    std::string status;
    std::getline(std::ifstream("/proc/" + std::to_string(std::stoi(ids.substr(10))) + "/stat"),
                 status);
    return status.empty() || status.find(") Z ") != std::string::npos;
  }));
}

TEST(Command, ASilentOneEndsOnTheStopToken) {
  for (const std::string before : {"", "exec >&-; "}) {
    const TempDir folder;
    expect_cancelled(listed("pipe:" + before + ": >" + folder / "began" + "; sleep 600").at(0),
                     [&] { return fs::exists(folder / "began"); });
  }
}

}  // namespace
}  // namespace stoker::testing
