#include "stoker/tools/convert/spool.h"

#include <algorithm>

namespace stoker::detail::conversion {

void Spool::add(std::uint64_t key, std::string_view entry) {
  Range& range = range_of(key);
  if (!range.writer) range.writer.emplace(path_);
  range.writer->write(entry);
  places_.push_back({key, range.bytes, entry.size()});
  range.bytes += entry.size();
  ++range.untaken;
  bytes_ += entry.size();
}

void Spool::sort() {
  std::ranges::sort(places_, {}, &Place::key);
  for (Range& range : ranges_) {
    if (range.writer) range.reader.emplace(range.writer->temporary_path().string(), 0, range.bytes);
  }
}

std::string Spool::take(std::size_t rank) {
  const Place& place = places_[rank];
  Range& range = range_of(place.key);
  std::string entry(place.size, '\0');
  range.reader->read(place.offset, std::as_writable_bytes(std::span(entry)));
  if (--range.untaken == 0) {
    range.reader.reset();
    range.writer.reset();
  }
  return entry;
}

}  // namespace stoker::detail::conversion
