#include "stoker/pipeline/layout/annotated/json_lists.h"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "stoker/pipeline/io/patterns.h"
#include "stoker/runtime/error.h"

namespace stoker::detail {
namespace {

class JsonListSplitter {
 public:
  explicit JsonListSplitter(const JsonListVisitor& visit) : visit_(&visit) {}

  bool has_ended() const noexcept { return has_ended_; }

  /// Returns false when the visitor has had enough.
  bool add(std::string_view more) {
    constexpr std::size_t longest_object = std::size_t{256} << 20U;
    text_ += more;
    while (wants_more_ && step()) {
    }
    hand_over();
    const std::size_t done = depth_ > 2 ? object_begin_ : at_;
    text_.erase(0, done);
    at_ -= done;
    object_begin_ = 0;
    if (text_.size() > longest_object) throw DataError("one of its values has over 256M bytes");
    return wants_more_;
  }

 private:
  static constexpr std::size_t nowhere = std::string::npos;

  // Passes the next bracket or string. Returns false if the text ends first.
  bool step() {
    at_ += std::strcspn(text_.c_str() + at_, "\"{}[]");
    if (at_ == text_.size()) return false;
    const char mark = text_[at_];
    if (mark == '\0') throw DataError("it has a zero byte, so it is no JSON in UTF-8");
    if (has_ended_) throw DataError("more follows the end of its JSON");
    if (mark == '"') return pass_string();
    if (mark == '{' || mark == '[') {
      if (depth_ == 1) is_list_ = mark == '[';
      if (++depth_ == 3) object_begin_ = at_;
    } else if (--depth_ == 2 && is_list_) {
      run_begin_ = std::min(run_begin_, object_begin_);
      run_end_ = at_ + 1;
    } else if (depth_ < 2) {
      hand_over();
      has_ended_ = depth_ <= 0;
    }
    ++at_;
    return true;
  }

  bool pass_string() {
    for (std::size_t end = at_ + 1; end < text_.size(); ++end) {
      if (text_[end] == '\\') {
        ++end;
      } else if (text_[end] == '"') {
        if (depth_ == 1) name_ = text_.substr(at_ + 1, end - at_ - 1);
        at_ = end + 1;
        return true;
      }
    }
    return false;
  }

  void hand_over() {
    if (run_begin_ == nowhere) return;
    objects_.assign("[").append(text_, run_begin_, run_end_ - run_begin_).append("]");
    run_begin_ = nowhere;
    wants_more_ = wants_more_ && (*visit_)(name_, objects_);
  }

  const JsonListVisitor* visit_;
  std::string text_;
  std::size_t at_ = 0;
  std::ptrdiff_t depth_ = 0;
  bool has_ended_ = false;
  bool wants_more_ = true;

  std::string name_;
  bool is_list_ = false;
  std::size_t object_begin_ = 0;
  /// The whole objects that have not been handed over yet.
  std::size_t run_begin_ = nowhere;
  std::size_t run_end_ = 0;
  std::string objects_;
};

}  // namespace

void visit_json_lists(const std::string& path, const std::stop_token& stop,
                      const JsonListVisitor& visit) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw DataError("it cannot be opened");
  JsonListSplitter splitter(visit);
  std::string piece(std::size_t{1} << 20U, '\0');
  while (file.read(piece.data(), std::ssize(piece)).gcount() > 0) {
    check_not_stopped(stop);
    if (!splitter.add(std::string_view(piece).substr(0, file.gcount()))) return;
  }
  if (!splitter.has_ended()) throw DataError("its JSON is cut short");
}

}  // namespace stoker::detail
