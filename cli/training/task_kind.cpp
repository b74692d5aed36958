#include "stoker/cli/training/task_kind.h"

#include "stoker/cli/training/classifier_kind.h"
#include "stoker/cli/training/lc0/lc0_kind.h"

namespace stoker::cli {

// The first kind takes whatever no other does.
TaskKinds::TaskKinds() {
  for (const auto make : {make_classifier_kind, make_lc0_kind}) kinds_.push_back(make());
}

TaskKinds::Choice TaskKinds::choose(const std::function<TaskKind::Data()>& find_data) const {
  Choice choice;
  for (const auto& kind : kinds_) {
    if (kind->is_asked_for()) choice.kind = kind.get();
  }
  if (choice.kind == nullptr) {
    choice.data = find_data();
    for (const auto& kind : kinds_) {
      if (kind->takes(choice.data.get())) choice.kind = kind.get();
    }
  }
  for (const auto& kind : kinds_) {
    if (kind.get() != choice.kind) kind->refuse_flags();
  }
  return choice;
}

}  // namespace stoker::cli
