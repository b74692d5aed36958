#include "stoker/pipeline/input/presets.h"

#include <array>

#include "stoker/pipeline/input/lc0/preset.h"

namespace stoker::detail {

std::span<const FormatPreset* const> format_presets() {
  static constexpr std::array table{&lc0::detail::preset};
  return table;
}

const FormatPreset* preset_for(const DataInfo& data) {
  for (const FormatPreset* preset : format_presets()) {
    if (preset->format().name == data.format) return preset;
  }
  return nullptr;
}

}  // namespace stoker::detail
