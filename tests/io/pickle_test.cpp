#include "io/pickle.hpp"

#include "core/text.hpp"
#include "tests/support/matchers.hpp"
#include "tests/support/scratch_folder.hpp"

namespace oomlab {
namespace {

using namespace std::string_literals;
using testing::is_refused_with;

// What Python writes for `value` after `script`.
std::string pickled(const std::string& script, int protocol = 4) {
  const testing::ScratchFolder folder;
  const std::string program = fmt::format(
      "import pickle, sys\n{}\nsys.stdout.buffer.write(pickle.dumps(value, {}))", script, protocol);
  const std::string line = fmt::format("python3 -c {} >{}", shell_quote(program), folder / "out");
  EXPECT_EQ(std::system(line.c_str()), 0);  // NOLINT(bugprone-command-processor)
  return read_file(folder / "out", 1_GiB);
}

auto reading(const std::string& bytes) {
  return [bytes] { return Pickle(bytes).root(); };
}

TEST(Pickle, ReadsPlainDataInEveryProtocol) {
  for (int protocol = 2; protocol <= 5; ++protocol) {
    const std::string bytes = pickled(R"(
words = [f"w{n}" for n in range(2500)]
value = {"numbers": (0, 255, 65535, -1, 2**31 - 1, 2**31, -2**40, 2**63 - 1, True, False),
         "real": -0.625, "vast": 2**64, "long": "\u00e9" * 40000, "words": words,
         "again": words[::-1], "tuples": [(), (1,), (1, 2), (1, 2, 3)], "one": {"key": None}})",
                                      protocol);
    const Pickle pickle(bytes);
    const auto at = [&](const char* key) { return pickle.find(pickle.root(), key); };
    std::vector<std::int64_t> numbers;
    numbers.reserve(pickle.size(at("numbers")));
    for (std::size_t index = 0; index < pickle.size(at("numbers")); ++index)
      numbers.push_back(pickle.integer(pickle.item(at("numbers"), index)).value());
    EXPECT_THAT(numbers, ::testing::ElementsAre(0, 255, 65535, -1, INT32_MAX, 1LL << 31,
                                                -(1LL << 40), INT64_MAX, 1, 0));
    EXPECT_EQ(pickle.number(at("real")), -0.625);
    EXPECT_EQ(pickle.kind(at("vast")), Pickle::Kind::other);
    EXPECT_EQ(pickle.text(at("long")).size(), 80000);
    ASSERT_EQ(pickle.size(at("words")), 2500);
    for (std::size_t index = 0; index < 2500; ++index) {
      ASSERT_EQ(pickle.text(pickle.item(at("words"), index)), fmt::format("w{}", index));
      ASSERT_EQ(pickle.item(at("again"), 2499 - index), pickle.item(at("words"), index));
    }
    for (std::size_t size = 0; size < 4; ++size)
      EXPECT_EQ(pickle.size(pickle.item(at("tuples"), size)), size);
    EXPECT_EQ(pickle.size(at("one")), 2);
    EXPECT_EQ(at("absent"), Pickle::none);
  }
}

TEST(Pickle, RefusesWhatWouldImportOrCallByName) {
  const std::string script = "import collections; value = [collections.OrderedDict()]";
  EXPECT_THAT(reading(pickled(script, 2)), is_refused_with("opcode GLOBAL at byte 5"));
  EXPECT_THAT(reading(pickled(script, 5)), is_refused_with("opcode STACK_GLOBAL"));
  EXPECT_THAT(reading("\x80\x02NNR."), is_refused_with("REDUCE"));
  EXPECT_THAT(reading("\x80\x02NNb."), is_refused_with("BUILD"));
  EXPECT_THAT(reading("\x80\x02NQ."), is_refused_with("BINPERSID"));
}

TEST(Pickle, EveryCutSaysSo) {
  for (const int protocol : {2, 4}) {
    const std::string bytes = pickled("value = {'a': [1.5, 2**40, 'text'], 'b': (1, 2)}", protocol);
    for (std::size_t size = 1; size < bytes.size(); ++size)
      EXPECT_THAT(reading(bytes.substr(0, size)), is_refused_with("cut short"));
  }
}

TEST(Pickle, SharedValuesAndCyclesAreNotExpanded) {
  const std::string doubled = pickled("value = []\nfor _ in range(60): value = [value, value]");
  EXPECT_EQ(Pickle(doubled).object_count(), 62);
  const std::string ring = pickled("value = ([],); value[0].append(value)");
  const Pickle pickle(ring);
  EXPECT_EQ(pickle.item(pickle.item(pickle.root(), 0), 0), pickle.root());
}

TEST(Pickle, DepthSizesAndMemoAreBounded) {
  EXPECT_THAT(reading(pickled("value = []\nfor _ in range(150): value = [value]")),
              is_refused_with("deeper than the limit of 100"));
  EXPECT_THAT(reading("\x80\x04" + std::string(200, '(')), is_refused_with("deeper"));
  EXPECT_THAT(reading("\x80\x04\x8d" + std::string(8, '\xff')), is_refused_with("cut short"));
  EXPECT_THAT(reading("\x80\x04Nr\xff\xff\xff\x7f."), is_refused_with("memo index"));
  EXPECT_THAT(reading("\x80\x04h\x00."s), is_refused_with("never stored"));
  EXPECT_THAT(reading("\x80\x04" + std::string(2'000'000, ']')), is_refused_with("more objects"));
  EXPECT_THAT(reading("\x80\x04NNa."), is_refused_with("cannot take them"));
  EXPECT_THAT(reading("\x80\x06N."), is_refused_with("protocol 6"));
}

}  // namespace
}  // namespace oomlab
