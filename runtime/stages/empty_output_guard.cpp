#include "stoker/runtime/stages/empty_output_guard.h"

namespace stoker::detail {

std::exception_ptr not_for_skipping(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const DataError& bad) {
    return std::make_exception_ptr(Error(
        std::string(
            "a worker cannot skip a whole batch, or it would fall out of step with the others: ") +
        bad.what()));
  } catch (...) {
    return error;
  }
}

std::exception_ptr only_bad_records(const std::exception_ptr& last) {
  try {
    std::rethrow_exception(last);
  } catch (const DataError& bad) {
    return std::make_exception_ptr(
        Error(std::string("the same bad records keep coming, with nothing to deliver between them. "
                          "The last is ") +
              bad.what()));
  } catch (...) {
    return last;
  }
}

}  // namespace stoker::detail
