#pragma once

#include <string>
#include <string_view>
#include <vector>

// What can be told from a shell command's text, which may hold secrets anywhere.

namespace stoker::detail {

/// A command's words, unquoted, up to the first construct that only a shell could take apart.
std::vector<std::string> words_of_command(std::string_view command);

/// The name of the program that it starts with, or "sh" where that is not plain to see.
std::string program_of(std::string_view command);

/// What the command printed, with "***" for each word of its text or of the variables that it
/// names. Shells and programs repeat their arguments when they fail.
std::string without_words_of(std::string_view command, std::string_view printed);

}  // namespace stoker::detail
