#pragma once

#include <string>

#include "repro/logs/text/phrase_set.hpp"
#include "repro/logs/text/scanner.hpp"

namespace oomlab {

// Passes to a scanner only what can matter: a log's start and end, and the surroundings of each
// telltale phrase. The rest costs one quick look, and no memory.
class Sieve {
 public:
  Sieve(Scanner& scanner, const PhraseSet& telltales) : scanner_(scanner), telltales_(telltales) {}

  void feed(std::string_view text);
  void finish();

 private:
  void take_block(std::string_view block);
  void scan_held_block();

  Scanner& scanner_;
  const PhraseSet& telltales_;
  std::string pending_;
  std::string held_;  // the block before, if it was not scanned
  std::size_t held_line_ = 1;
  std::size_t line_ = 1;
  // The start is always scanned: it names the card, and a paste that is wrapped at every word fits
  // in it.
  int blocks_to_scan_ = 32;
};

}  // namespace oomlab
