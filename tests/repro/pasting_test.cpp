#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>
#include <re2/re2.h>

#include "repro/diagnosis.hpp"
#include "repro/logs/read_log.hpp"
#include "tests/repro/sample_logs.hpp"

namespace oomlab {
namespace {

// All that is read, but for lines and ranks.
std::string findings_in(const std::string& text) {
  const Log log = parse_log(text, "log");
  std::string found;
  for (const Incident& incident : log.incidents) {
    found += fmt::format("{} {} {} {} {} {} {} {} {} {}", incident.framework, incident.fatal,
                         incident.device, incident.shape.value_or(Shape{}), incident.dtype,
                         incident.node, incident.op, incident.attributes.strides,
                         incident.heap ? incident.heap->regions.size() : 0,
                         name_of(diagnose(incident, log.context).cause));
    for (const auto& figure : {incident.requested, incident.limit, incident.in_use,
                               incident.largest_free, incident.cached}) {
      found += figure ? fmt::format(" {}", figure->value) : " -";
    }
    found += (incident.convolution ? describe_layers(*incident.convolution) : "") + "\n";
  }
  return found;
}

std::string replaced(std::string text, const char* pattern, const std::string& by) {
  RE2::GlobalReplace(&text, RE2(pattern, RE2::Latin1), by);
  return text;
}

std::string pasted_at_random(std::string text) {
  const auto sometimes = [] { return *rc::gen::resize(100, rc::gen::inRange(0, 4)) == 0; };
  const auto one_of = [](std::vector<std::string> choices) {
    return *rc::gen::elementOf(std::move(choices));
  };
  if (sometimes())
    text = replaced(text, R"((\w*Error|[Ss]hape))",
                    one_of({"\x1b[1;31m\\1\x1b[0m", "[0;31m\\1[0m", "**\\1**",
                            "<span class=\"k\">\\1</span>"}));
  const bool is_marked_up = contains(text, "[0m") || contains(text, "<span") ||
                            contains(text, "Error**") || contains(text, "hape**");
  const int breaks = *rc::gen::resize(100, rc::gen::inRange(0, 5));
  if (breaks == 1) text = replaced(text, "\n", " ");
  if (breaks == 2 && !is_marked_up) text = replaced(text, R"(([^\n]{50,}?) )", "\\1\n");
  if (breaks == 3 && !is_marked_up)
    text = replaced(text, one_of({R"(([^\n]{80}))", R"(([^\n]{61}))", R"(([^\n]{132}))"}).c_str(),
                    "\\1\n");
  if (sometimes() && !is_marked_up) text = replaced(text, R"(([\[\]_]))", R"(\\\1)");
  if (sometimes() && !is_marked_up)
    text = replaced(replaced(replaced(text, "\"", "&quot;"), "'", "&#39;"), ">", "&gt;");
  if (sometimes()) text = replaced(text, "(memory|tensor) ", "\\1 \xff\x81");
  text = replaced(
      text, R"((?m)^([^\n]))",
      one_of({"", "", "> ", ">> ", "# ", "    ", "[rank2]: ", "[default0]:", "3: ", "trainer_1  | ",
              "2025-01-31T08:09:10.123456789Z ", "[2025-01-31 08:09:10,123] ", "[08:09:10] ",
              "(Worker pid=4121) ", "[pod/train-0/main] ", "[1,7]<stderr>:"}) +
          "\\1");
  if (sometimes()) text = " 12%|##  | 3/25 [00:01<00:09]\r 16%|### | 4/25\r" + text;
  if (sometimes())
    text = "Hi, I get this at epoch 3 with 16 GB:\n\n```python\n" + text +
           "\n```\nAny idea? Thanks!\n";
  if (sometimes()) text = replaced(text, "\n", "\r\n");
  return sometimes() ? "\xEF\xBB\xBF" + text : text;
}

class Pasting : public ::testing::TestWithParam<const char*> {
 protected:
  static std::string clean() {
    const std::string name = GetParam();
    return name.starts_with("conv-") ? testing::example_log(name) : testing::sample_log(name);
  }
};

TEST_P(Pasting, LeavesTheResultUnchanged) {
  const std::string expected = findings_in(clean());
  ASSERT_NE(expected, "");
  EXPECT_TRUE(rc::check([&] {
    const std::string pasted = pasted_at_random(clean());
    RC_LOG() << pasted;
    RC_ASSERT(findings_in(pasted) == expected);
  }));
}

TEST_P(Pasting, DeepInALongLogItIsFoundOnItsLine) {
  const std::string step = "step 1234 loss 0.125 lr 0.001 max memory 9120\n";
  const Log alone = parse_log(clean(), "log");
  // The offsets move the message across the borders of the blocks in which a log is read.
  for (const std::size_t lines : {14'000, 14'100, 14'230}) {
    std::string padding;
    for (std::size_t line = 0; line < lines; ++line) padding += step;
    const std::string text = fmt::format("{0}{1}{0}", padding, clean());
    EXPECT_EQ(findings_in(text), findings_in(clean()));
    EXPECT_EQ(parse_log(text, "log").incidents.at(0).line, alone.incidents[0].line + lines);
    EXPECT_EQ(findings_in(replaced(text, "\n", " ")), findings_in(clean()));
  }
}

TEST_P(Pasting, PrefixesSurviveTheLossOfLineBreaks) {
  for (const char* prefix : {"> ", "# ", "[rank1]: ", "[2025-01-31 08:09:10] "}) {
    EXPECT_EQ(findings_in(replaced(replaced(clean(), "(?m)^", prefix), "\n", " ")),
              findings_in(clean()))
        << prefix;
  }
}

TEST_P(Pasting, Utf16IsRead) {
  EXPECT_EQ(findings_in("\xFF\xFE" + replaced(clean(), "(?s)(.)", std::string("\\1\0", 3))),
            findings_in(clean()));
}

INSTANTIATE_TEST_SUITE_P(Logs, Pasting,
                         ::testing::Values("conv-fragmented.log", "conv-no-figures.log",
                                           "tensorflow-eager.log", "pytorch-new.log",
                                           "pytorch-old.log", "pytorch-convolution.log",
                                           "xla-convolution.log", "jax.log", "onnxruntime.log",
                                           "kernel.log"));

}  // namespace
}  // namespace oomlab
