#pragma once

#include "report/json.hpp"

namespace oomlab {

enum class Format { table, json, csv, markdown, gbench };
constexpr Spelling spelling_of(Format) { return {"format", "table json csv markdown gbench"}; }

// A result document in any format. `width` is the terminal's.
std::string render(const Json& document, Format format, std::size_t width = 80);

// The timed rows as Google Benchmark writes its results. Throws InputError if there are none.
Json as_google_benchmark(const Json& document);

// A column for each key; nested objects give dotted names.
std::string rows_as_csv(const Json& rows);

}  // namespace oomlab
