#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/bytes.hpp"
#include "core/names.hpp"

namespace oomlab {

// A table of a TOML file, read strictly: every complaint is an InputError with file and line.
// Getters give nullopt for an absent key and throw for a value of the wrong type.
class TomlTable {
 public:
  static TomlTable parse(std::string_view text, const std::string& path);

  // Rejects every other key, naming the nearest of these. They are separated by spaces.
  void allow_only(std::string_view keys) const;
  // Rejects a missing or newer `schema`.
  void require_schema(std::int64_t newest) const;

  // This table with each value "$name" read from `arguments`, or else from `defaults`, which
  // must have every such name.
  TomlTable with_arguments(const TomlTable& arguments,
                           const std::optional<TomlTable>& defaults) const;

  std::vector<std::string> keys() const;
  bool has(std::string_view key) const;
  bool is_text(std::string_view key) const;
  std::optional<std::string> text(std::string_view key) const;
  std::optional<bool> flag(std::string_view key) const;
  std::optional<double> number(std::string_view key) const;
  std::optional<std::int64_t> integer(std::string_view key, std::int64_t least = 0) const;
  // Bytes, or text such as "2 GiB".
  std::optional<Bytes> size(std::string_view key) const;
  // One value stands for a list of one.
  std::optional<std::vector<std::int64_t>> integers(std::string_view key) const;
  std::vector<double> numbers(std::string_view key) const;
  std::vector<std::string> texts(std::string_view key) const;
  // The same, but whole numbers are taken too.
  std::vector<std::string> words(std::string_view key) const;
  std::optional<TomlTable> table(std::string_view key) const;
  std::vector<TomlTable> tables(std::string_view key) const;

  template <Named Enum>
  std::optional<Enum> choice(std::string_view key) const {
    const std::optional<std::string> name = text(key);
    if (!name) return std::nullopt;
    return at_key(key, [&] { return parse_name<Enum>(*name); });
  }

  template <typename Value>
  Value required(std::string_view key, std::optional<Value> value) const {
    if (!value) fail(key, fmt::format("the key '{}' is missing", key));
    return *std::move(value);
  }

  // Runs `read` and puts the key's place before any InputError that it throws.
  template <typename Read>
  auto at_key(std::string_view key, const Read& read) const {
    try {
      return read();
    } catch (const InputError& error) {
      fail(key, error.what());
    }
  }

  // "case.toml:12": the key's line, or the table's if it has no such key.
  std::string place(std::string_view key = {}) const;
  [[noreturn]] void fail(std::string_view key, std::string_view message) const;

 private:
  struct Node;
  explicit TomlTable(std::shared_ptr<const Node> node) : node_(std::move(node)) {}
  [[noreturn]] void wrong_type(std::string_view key, std::string_view wanted) const;

  std::shared_ptr<const Node> node_;
};

// The text as a TOML string, quotes included.
std::string toml_quote(std::string_view text);

// A TOML document as JSON text.
std::string toml_to_json(std::string_view text);

}  // namespace oomlab
