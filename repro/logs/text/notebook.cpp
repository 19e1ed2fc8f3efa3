#include "repro/logs/text/notebook.hpp"

#include <nlohmann/json.hpp>
#include <re2/re2.h>

#include "core/errors.hpp"

namespace oomlab {
namespace {

// Collects the strings under `outputs` without building the document, whose images can be large.
class OutputCollector final : public nlohmann::json_sax<nlohmann::json> {
 public:
  std::string text;
  std::string problem;

  bool key(std::string& name) override {
    keys_.back() = name;
    return true;
  }

  bool string(std::string& value) override {
    if (keys_.size() < 2 || keys_[keys_.size() - 2] != "outputs") {
      return keys_.empty() || keys_.back() != "text/plain" || append(value, false);
    }
    const std::string& name = keys_.back();
    if (name == "text") return append(value, false);
    return (name != "traceback" && name != "evalue") || append(value, true);
  }

  bool start_object(std::size_t /*size*/) override {
    keys_.emplace_back();
    return descend();
  }
  bool end_object() override {
    keys_.pop_back();
    if (!text.empty() && text.back() != '\n') text += '\n';
    return end_array();
  }
  bool start_array(std::size_t /*size*/) override { return descend(); }
  bool end_array() override { return depth_-- > 0; }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    problem = fmt::format("it is cut or damaged at byte {}", position);
    return false;
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const std::string& /*text*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }

 private:
  bool append(const std::string& value, bool is_line) {
    text += value;
    if (is_line) text += '\n';
    return true;
  }

  bool descend() {
    if (++depth_ > max_notebook_depth)
      problem = fmt::format("it nests deeper than the limit of {}", max_notebook_depth);
    return problem.empty();
  }

  std::vector<std::string> keys_;
  int depth_ = 0;
};

}  // namespace

bool looks_like_notebook(std::string_view start) {
  static const RE2 opening(
      R"re(^(?:\xef\xbb\xbf)?\s*\{\s*"(?:cells|nbformat|metadata"\s*:\s*\{\s*"(?:kernelspec|colab|language_info))")re",
      RE2::Latin1);
  return RE2::PartialMatch({start.data(), start.size()}, opening);
}

std::string notebook_outputs(std::string_view text, const std::string& path) {
  OutputCollector collector;
  if (!nlohmann::json::sax_parse(text, &collector)) {
    throw InputError("{}: cannot read this notebook: {}. Paste the cell's output into a text file",
                     path, collector.problem);
  }
  return std::move(collector.text);
}

}  // namespace oomlab
