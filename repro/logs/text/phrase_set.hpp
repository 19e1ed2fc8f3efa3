#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace oomlab {

// Looks for any of some phrases, at several bytes a cycle.
class PhraseSet {
 public:
  // Each has at least 7 bytes.
  explicit PhraseSet(const std::vector<std::string_view>& phrases);

  bool occurs_in(std::string_view text) const;

 private:
  struct Fragment {
    std::string_view phrase;
    std::size_t offset;
  };

  // By a fragment's hash: its place in `buckets_`, or 0 for none.
  std::vector<std::uint16_t> bucket_of_;
  std::vector<std::vector<Fragment>> buckets_;
};

}  // namespace oomlab
