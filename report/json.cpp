#include "report/json.hpp"

#include <cmath>
#include <map>

#include "core/bytes.hpp"

namespace oomlab {

bool has(const Json& object, const char* key) {
  return object.contains(key) && !object[key].is_null();
}

bool is_set(const Json& object, const char* key) { return has(object, key) && object[key] == true; }

std::string text_at(const Json& object, const char* key) {
  if (!has(object, key)) return {};
  return object[key].is_string() ? object[key].get<std::string>() : object[key].dump();
}

std::string size_at(const Json& object, const char* key) {
  return has(object, key) ? format_size(object[key].get<Bytes>()) : "";
}

std::string count_at(const Json& object, const char* key) {
  return has(object, key) ? format_count(object[key].get<std::uint64_t>()) : "";
}

std::string number_at(const Json& object, const char* key) {
  if (!has(object, key)) return {};
  const double value = object[key].get<double>();
  if (value >= 100) return format_count(static_cast<std::uint64_t>(std::llround(value)));
  const int decimals = value <= 0 ? 0 : 2 - static_cast<int>(std::floor(std::log10(value)));
  return fmt::format("{:.{}f}", value, decimals);
}

std::string percent_at(const Json& object, const char* key) {
  if (!has(object, key)) return {};
  const double percent = 100 * object[key].get<double>();
  return fmt::format("{:.{}f}%", percent, percent < 9.95 ? 1 : 0);
}

std::vector<std::string> texts_at(const Json& object, const char* key) {
  return has(object, key) ? object[key].get<std::vector<std::string>>()
                          : std::vector<std::string>{};
}

std::vector<std::vector<std::size_t>> group_indices(const Json& rows,
                                                    const std::vector<const char*>& keys) {
  std::vector<std::vector<std::size_t>> groups;
  std::map<std::vector<std::string>, std::size_t> places;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    std::vector<std::string> identity;
    identity.reserve(keys.size());
    for (const char* key : keys) identity.push_back(text_at(rows[index], key));
    const auto [place, is_new] = places.try_emplace(identity, groups.size());
    if (is_new) groups.emplace_back();
    groups[place->second].push_back(index);
  }
  return groups;
}

std::vector<std::vector<Json>> group_rows(const Json& rows, const std::vector<const char*>& keys) {
  std::vector<std::vector<Json>> groups;
  for (const std::vector<std::size_t>& indices : group_indices(rows, keys)) {
    std::vector<Json>& group = groups.emplace_back();
    for (const std::size_t index : indices) group.push_back(rows[index]);
  }
  return groups;
}

}  // namespace oomlab
