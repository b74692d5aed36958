#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "stoker/pipeline/summary/writer.h"

// TensorBoard's messages, serialised. Summaries can be joined end to end. The arrays' shapes must
// be those that SummaryWriter asks for.

namespace stoker::detail {

std::string scalar_summary(std::string_view tag, double value);
/// Empty if no value is finite.
std::string histogram_summary(std::string_view tag, const Array& values);
std::string image_summary(std::string_view tag, const Array& batch, image::Layout layout);
std::string audio_summary(std::string_view tag, const Array& samples, std::uint32_t sample_rate);
std::string text_summary(std::string_view tag, std::string_view text);
std::string hyperparameter_summary(const std::map<std::string, std::string>& by_name, double time);

std::string graph_message(std::span<const GraphNode> nodes);
std::string restart_message();

}  // namespace stoker::detail
