#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>

namespace stoker {

/// The base of everything that Stoker throws. The end of the data is never an exception.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The settings cannot work: a value out of range, or a pattern without a match.
class ConfigError : public Error {
 public:
  using Error::Error;
};

/// A saved state is whole, but belongs to other data, other order settings or another graph.
class StateMismatch : public ConfigError {
 public:
  using ConfigError::ConfigError;
};

/// The pipeline was cancelled before it could deliver what was asked for.
class Cancelled : public Error {
 public:
  using Error::Error;
};

/// Where a record is stored. Records count from 0, and offsets count uncompressed bytes.
struct Location {
  std::string file;
  std::optional<std::uint64_t> record;
  std::optional<std::uint64_t> offset;
};

/// "train-00003: record 812 at byte 90114"
std::string to_string(const Location& location);

/// One record is bad. This is the only error that `OnError::skip` steps over.
///
/// Code that sees only a record's bytes throws it with the problem alone ("the JPEG is cut short"),
/// and the stage that knows the record adds the location.
///
/// You can throw it from your own functions too. Any other exception stops the run. From a
/// `Transform` or a `Dataset`'s filter, it is nested in an Error with the record's location. A
/// failure of the storage, such as an I/O error or a stale mount, is no DataError, since the record
/// may be sound. It stops the run at its place, and a state that is saved then goes on as if it had
/// not happened.
///
/// Among several workers, a DataError from a map on whole batches stops the run. So does endless
/// data that gives a worker only bad records: 256 or more in a row, with a whole epoch among them.
class DataError : public Error {
 public:
  explicit DataError(const std::string& problem);
  DataError(Location location, const std::string& problem);

  /// Null when the place is not known.
  const Location* location() const noexcept { return location_.get(); }

 private:
  std::shared_ptr<const Location> location_;
};

}  // namespace stoker
