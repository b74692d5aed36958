#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace stoker::detail {

/// Turns what a user has typed into its value, or throws ConfigError that says what it should be.
void parse_value(std::string_view text, std::string& value);
void parse_value(std::string_view text, std::filesystem::path& value);
void parse_value(std::string_view text, bool& value);
void parse_value(std::string_view text, int& value);
void parse_value(std::string_view text, std::int64_t& value);
void parse_value(std::string_view text, std::uint64_t& value);
void parse_value(std::string_view text, double& value);

/// Expands a leading `~`, and translates a path of Windows.
std::string parse_path(const std::string& text);

/// Reads "512M", "1.5G", or a number of bytes.
std::size_t parse_bytes(std::string_view text);

}  // namespace stoker::detail
