// The pass that a global shuffle needs, and the listing before it, against a server that stalls.

#include <atomic>
#include <future>
#include <thread>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/io/remote/http.h"
#include "tests/pipeline/io/loopback_server.h"
#include "tests/pipeline/io/reading.h"
#include "tests/pipeline/reading.h"

namespace stoker::testing {
namespace {

class StalledIndex : public ::testing::Test {
 protected:
  StalledIndex() {
    for (int i = 0; i < 1000; ++i) lines += std::to_string(i) + "\n";
    options = parse_input_options(Strings{"--data=" + server.url("a.txt"), "--shuffle=global",
                                          "--batch_size=5", "--http_timeout=600"});
    data = find_data(options);
    stalls = true;
  }

  Stream<Batch> start(const std::string& state = "") const {
    Input input = make_input(options, data);
    input.run.state = state;
    return std::move(input.batches).start(input.run);
  }

  void await_stall() const {
    while (stalled == 0) std::this_thread::yield();
  }

  std::string lines;
  std::atomic<bool> stalls = false;
  std::atomic<int> stalled = 0;
  LoopbackServer server{[this](const Request&) {
    if (!stalls) return Reply{lines};
    ++stalled;
    return Reply{.body = lines, .cut = 10, .stalls = true};
  }};
  InputOptions options;
  std::shared_ptr<const Catalog> data;
};

TEST_F(StalledIndex, EndsWithItsPipelineAndSoDoesTheWaitForIt) {
  Stream<Batch> first = start();
  await_stall();
  {
    Stream<Batch> second = start();
    second.cancel();
    EXPECT_THROW(second.next(), Cancelled);
  }
  first.cancel();
  EXPECT_THROW(first.next(), Cancelled);
}

TEST_F(StalledIndex, EndsOnTheOptionsStopToken) {
  const std::stop_source source;
  options.stop = source.get_token();
  Stream<Batch> stream = start();
  await_stall();
  source.request_stop();
  EXPECT_THROW(stream.next(), Cancelled);
}

TEST_F(StalledIndex, LosesNoPositionThatIsSavedMeanwhile) {
  const std::string at_start = start().save();
  stalls = false;
  Stream<Batch> whole = start(at_start);
  whole.next();
  const std::string later = whole.save();
  const Strings expected = texts_of(*whole.next(), "text");

  Stream<Batch> unbroken = start();
  unbroken.next();
  EXPECT_EQ(texts_of(*unbroken.next(), "text"), expected);
  whole.cancel();
  unbroken.cancel();

  data = find_data(options);
  stalls = true;
  const std::string while_indexing = start(later).save();
  stalls = false;
  EXPECT_EQ(texts_of(*start(while_indexing).next(), "text"), expected);
}

TEST_F(StalledIndex, AListingEndsOnItsStopTokenToo) {
  const std::stop_source source;
  auto listing = std::async(std::launch::async, [&] {
    detail::list_urls(Strings{server.url()}, patient, source.get_token());
  });
  await_stall();
  source.request_stop();
  EXPECT_THROW(listing.get(), Cancelled);
}

}  // namespace
}  // namespace stoker::testing
