// What is sent to servers and proxies, and what their answers are taken for.

#include <cstdlib>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "stoker/pipeline/io/remote/http_headers.h"
#include "stoker/pipeline/io/remote/http_request.h"
#include "tests/pipeline/io/loopback_server.h"
#include "tests/pipeline/io/reading.h"
#include "tests/pipeline/reading.h"

namespace stoker::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// No server's thread reads the environment, so a test may change it between two requests.
class HttpHeaders : public ::testing::Test {
 protected:
  HttpHeaders() { setenv("STOKER_TEST_TOKEN", "made-up", 1); }
  ~HttpHeaders() override {
    for (const char* name : {"STOKER_TEST_TOKEN", "https_proxy", "http_proxy"}) unsetenv(name);
    setenv("no_proxy", "*", 1);
  }

  static void use_proxy(const LoopbackServer& proxy) {
    for (const char* name : {"https_proxy", "http_proxy"}) setenv(name, proxy.url("").c_str(), 1);
    setenv("no_proxy", "example.invalid", 1);
  }

  static Reply redirect_to(const std::string& location) {
    return {"moved", 302, "Location: " + location + "\r\n"};
  }

  static Strings sent_to(const LoopbackServer& server) {
    Strings sent;
    for (const Request& request : server.requests()) sent.push_back(request.headers);
    return sent;
  }

  RemoteOptions options{
      .timeout = patient.timeout,
      .headers = {"Authorization: Bearer $STOKER_TEST_TOKEN", "X-Key:<${STOKER_TEST_TOKEN}>"}};
};

TEST_F(HttpHeaders, GoWithEveryRequestWithTheirVariablesValues) {
  const LoopbackServer server([](const Request&) { return Reply{content()}; });
  EXPECT_EQ(all_of(server.url(), options), content());
  const auto has_both = AllOf(HasSubstr("\r\nAuthorization: Bearer made-up\r\n"),
                              HasSubstr("\r\nX-Key:<made-up>\r\n"));
  EXPECT_THAT(sent_to(server), ElementsAre(has_both, has_both));
}

TEST_F(HttpHeaders, FollowARedirectWithinTheirServerAndNoneBeyondIt) {
  const LoopbackServer other([](const Request& request) {
    return request.target == "/first" ? redirect_to("second") : Reply{content()};
  });
  const LoopbackServer own([&](const Request& request) {
    return redirect_to(request.target == "/data" ? "/new place" : other.url("first"));
  });
  EXPECT_EQ(all_of(own.url(), options), content());
  EXPECT_EQ(own.requests().at(1).target, "/new%20place");
  EXPECT_THAT(sent_to(own), Each(HasSubstr("X-Key:<made-up>")));
  EXPECT_EQ(other.requests().size(), 4);
  EXPECT_THAT(sent_to(other), Each(Not(HasSubstr("made-up"))));
}

TEST_F(HttpHeaders, AnOriginIsASchemeAHostAndAPort) {
  const auto stays = [](const std::string& location) {
    return detail::resolve_redirect("https://a.invalid/x/y", location).same_origin;
  };
  for (const char* same : {"z", "/z", "https://A.invalid:443/z"}) EXPECT_TRUE(stays(same)) << same;
  for (const char* other : {"http://a.invalid/z", "//b.invalid/z", "https://a.invalid:8443/z",
                            "https://a.invalid@b.invalid/z", "https://a.invalid.b.invalid/"}) {
    EXPECT_FALSE(stays(other)) << other;
  }
}

TEST_F(HttpHeaders, ARedirectLoopAnotherSchemeAndARefusalAreErrorsWithoutTheToken) {
  const LoopbackServer other([](const Request&) { return Reply{"", 401}; });
  const LoopbackServer server([&](const Request& request) {
    if (request.target == "/refused") return Reply{"", 401};
    if (request.target == "/away") return redirect_to(other.url());
    return redirect_to(request.target == "/loop" ? "/loop" : "file:///absent");
  });
  const auto problem = [&](const char* path) {
    return failure_of([&] { listed(server.url(path), options); });
  };
  EXPECT_THAT(problem("loop"), HasSubstr("too many redirects"));
  EXPECT_THAT(problem("file"), HasSubstr("no http or https URL"));
  EXPECT_THAT(problem("refused"), AllOf(HasSubstr("Check the token"), Not(HasSubstr("made-up"))));
  EXPECT_THAT(problem("away"), HasSubstr("was not sent --http_header"));
}

TEST_F(HttpHeaders, AValueThatIsNotFromTheEnvironmentIsRefusedAndNotRepeated) {
  const auto problem = [](const std::string& header) {
    return message_of<ConfigError>([&] { listed("pipe:true", {.headers = {header}}); });
  };
  for (const char* pasted :
       {"Authorization: Bearer pasted", "pasted", "Bearer pasted: $", "A: pasted$"}) {
    EXPECT_THAT(problem(pasted), AllOf(HasSubstr("single quotes"), Not(HasSubstr("pasted"))));
  }
  EXPECT_THAT(problem("A: $STOKER_TEST_UNSET"), HasSubstr("STOKER_TEST_UNSET, which is empty"));
  setenv("STOKER_TEST_TOKEN", "made-up\r\nOther: header", 1);
  EXPECT_THAT(problem("A: $STOKER_TEST_TOKEN"),
              AllOf(HasSubstr("line break"), Not(HasSubstr("made-up"))));
}

TEST_F(HttpHeaders, ANewTokenKeepsThePosition) {
  const LoopbackServer server([](const Request&) { return Reply{"a\nb\nc\n"}; });
  const Strings flags{"--data=" + server.url("lines.txt"), "--nois_training", "--batch_size=2",
                      "--http_header=Authorization: Bearer $STOKER_TEST_TOKEN"};
  std::string state;
  {
    Stream<Batch> first = start_flags(flags);
    first.next();
    state = first.save();
  }
  EXPECT_THAT(state, Not(HasSubstr("made-up")));
  setenv("STOKER_TEST_TOKEN", "renewed", 1);
  EXPECT_THAT(texts_of(*start_flags(flags, state).next(), "text"), ElementsAre("c"));
  EXPECT_THAT(sent_to(server).back(), HasSubstr("Bearer renewed"));
}

TEST_F(HttpHeaders, RetryAfterIsSecondsOrADateOnTheServersClock) {
  const auto pause = [](const std::string& value) {
    detail::HttpAnswer answer;
    answer.add_header("Date: Sun, 06 Nov 1994 08:49:37 GMT\r\n");
    answer.add_header("Retry-After: " + value + "\r\n");
    return answer.seconds_to_wait();
  };
  EXPECT_EQ(pause("12"), 12);
  for (const char* date : {"Sun, 06 Nov 1994 08:50:07 GMT", "Sunday, 06-Nov-94 08:50:07 GMT",
                           "Sun Nov  6 08:50:07 1994"}) {
    EXPECT_EQ(pause(date), 30) << date;
  }
  EXPECT_EQ(pause("Sun, 06 Nov 1994 08:00:00 GMT"), 0);
  EXPECT_EQ(pause("soon"), 0);

  detail::HttpAnswer undated;
  undated.add_header("Retry-After: Fri, 01 Jan 2500 00:00:00 GMT\r\n");
  EXPECT_GT(undated.seconds_to_wait(), 60);
}

TEST_F(HttpHeaders, AProxysRefusalIsNotBlamedOnTheServer) {
  const LoopbackServer server([](const Request&) { return Reply{"never asked"}; });
  const LoopbackServer proxy([](const Request& request) {
    return Reply{"", request.headers.starts_with("CONNECT") ? 403 : 407};
  });
  use_proxy(proxy);
  EXPECT_THAT(failure_of([&] { listed("https://" + server.host() + "/data", options); }),
              AllOf(HasSubstr("the proxy answered 403"), HasSubstr("no_proxy")));
  EXPECT_THAT(sent_to(proxy), ElementsAre(Not(HasSubstr("made-up"))));
  EXPECT_THAT(failure_of([&] { listed(server.url()); }), HasSubstr("the proxy answered 407"));
  EXPECT_EQ(server.connections(), 0);
}

}  // namespace
}  // namespace stoker::testing
