// Case files, tuning files, and what planning makes of an entry.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "fixture.h"
#include "random_cases.h"
#include "tuning/text.h"
#include "tuning/tuning_file.h"

namespace riffle::test {
namespace {

using namespace detail;

std::string reprinted(const std::string& text) {
  std::string lines;
  for (const Case& item : value_of(parse_cases(text, "file"))) lines += print_case(item.problem()) + "\n";
  return lines;
}

TEST(CaseFiles, ReadTheSameHoweverTheyWereSaved) {
  const std::string plain = reprinted(
      "pixel_shuffle dtype=f16 shape=1,4,2,2 factor=2 order=dcr | prelu mode=scalar\ntranspose dtype=u8 "
      "shape=2,3\n");
  EXPECT_EQ(reprinted("\xEF\xBB\xBF# note\r\n\r\n Pixel_Shuffle\tDTYPE=F16  shape=1,4,2,2 factor=2 "
                      "order=DCR|prelu mode=ALL # note\r\ntranspose dtype=u8 shape=2,3"),
            plain);
}

TEST(CaseFiles, TakeListsAndTypesAsPeopleTypeThem) {
  const std::string plain = reprinted("transpose dtype=f16 shape=1,3,8,8 perm=0,2,3,1");
  for (const std::string shape : {"[1, 3, 8, 8]", "(1,3,8,8)", "( 1, 3 , 8, 8, )", "{1,3,8,8}", "1x3x8X8"})
    EXPECT_EQ(reprinted("transpose dtype=f16 shape=" + shape + " perm=[0, 2, 3, 1]"), plain) << shape;
  for (const std::string type : {"float16", "FP16", "torch.float16", "np.float16"})
    EXPECT_EQ(reprinted("transpose dtype=" + type + " shape=1,3,8,8 perm=0,2,3,1"), plain) << type;
  EXPECT_EQ(reprinted("cast dtype=uint8 shape=(8,) type=bfloat16"),
            reprinted("cast dtype=u8 shape=8 type=bf16"));
}

TEST(CaseFiles, KeepAHashWithinANameAndTakeAnyOtherAsAComment) {
  const std::pair<std::string, std::string> names[] = {
      {"name=layer#1 perm=0,2,1", "layer#1"},     {"perm=0,2,1 name=#1#2 # perm=0,1,2", "#1#2"},
      {"name=a perm=0,2,1#perm=0,1,2", "a"},      {"perm=0,2,1 name=a# perm=0,1,2", "a"},
      {"perm=0,2,1 name=a#the first layer", "a"}, {"name=a#1 | transpose perm=2,0,1", "a#1"}};
  for (const auto& [fields, name] : names) {
    const Case item = parse_case("transpose dtype=u8 shape=2,3,4 " + fields);
    EXPECT_EQ(item.name, name);
    EXPECT_EQ(item.output->shape, (Dims{2, 4, 3})) << fields;
  }
}

TEST(CaseFiles, ReadBackWhatTheyPrint) {
  RandomCases random(6);
  for (int i = 0; i < 400; ++i) {
    const std::string line = i % 3 == 0   ? random.movement()
                             : i % 3 == 1 ? random.chain()
                                          : random.prelu(i % 2 == 0);
    EXPECT_EQ(tuning_key(parse_case(reprinted(line)).problem()), tuning_key(parse_case(line).problem()))
        << line;
  }
}

TEST(CaseFiles, GiveAWrongLinesPlaceAndCause) {
  const std::pair<const char*, const char*> wrong[] = {
      {"flop dtype=f32 shape=2", "'flop' is no operator"},
      {"transpose shape=2", "dtype"},
      {"transpose dtype=f33 shape=2", "f33"},
      {"transpose dtype=f32 shape=2,x", "shape"},
      {"transpose dtype=f32 shape=[2, 3", "shape"},
      {"transpose dtype=f32 shape=2,2 strides=0x40", "strides"},
      {"transpose dtype=float shape=2", "float"},
      {"transpose dtype=f32 shape=99999999999999999999", "shape"},
      {"transpose dtype=f32 shape=2 colour=red", "colour"},
      {"transpose dtype=f32 shape=2 shape=3", "shape"},
      {"transpose dtype=f32 shape=2 |", "'|'"},
      {"channel_shuffle dtype=f32 shape=1,5 groups=2", "not divisible"},
  };
  for (const auto& [line, cause] : wrong) {
    const Status status = parse_cases(std::string("# first\n\n") + line, "file").status();
    EXPECT_TRUE(fails_with(status, "file:3: "));
    EXPECT_TRUE(fails_with(status, cause));
  }
}

TEST(CaseFiles, PastALimitAreRefused) {
  std::string many;
  for (size_t i = 0; i <= kMaxCases; ++i) many += "transpose dtype=u8 shape=1\n";
  EXPECT_TRUE(fails_with(parse_cases(many, "file").status(), "limit"));
  EXPECT_TRUE(fails_with(parse_cases(std::string(kMaxLineBytes + 1, 'x'), "file").status(), "limit"));
  EXPECT_TRUE(fails_with(read_cases("/dev/zero").status(), "limit"));
  EXPECT_TRUE(fails_with(read_cases("no/such/file").status(), "no/such/file"));
}

// Version 1 as it was released. Every later release must read this text.
constexpr const char* kVersion1 =
    "riffle-tuning 1\n\ndevice cpu/some processor/avx2\n"
    "bits32 64:49:1 49:1:64 => kernel=avx2/tile/32/8x4 in_run=512 out_run=256 order=2 store=3 prefetch=1  # "
    "a layer\n";

std::string edited(const std::string& text, const TuningEntry& entry) {
  return value_of(with_entry(text, "file", entry));
}

TEST(TuningFiles, OfVersion1OpenWhole) {
  const auto entries = value_of(parse_tuning(kVersion1, "file"));
  ASSERT_EQ(entries.size(), 1U);
  EXPECT_EQ(entries[0].key,
            tuning_key(parse_case("transpose dtype=f32 shape=1,64,7,7 perm=0,2,3,1").problem()));
  EXPECT_EQ(entries[0].choice.parameters.store, kStreamed);
  EXPECT_EQ(edited("", entries[0]), kVersion1);
  const auto resaved = parse_tuning(
      "\xEF\xBB\xBFRIFFLE-TUNING\t1\r\n\r\nDevice CPU/Some  Processor/AVX2\r\nBITS32\t64:49:1 "
      "49:1:64=>Kernel=AVX2/tile/32/8x4 in_run=512 out_run=256 order=2 store=3 prefetch=1 # a layer",
      "file");
  EXPECT_EQ(edited("", value_of(resaved).at(0)), kVersion1);
}

TEST(TuningFiles, KeepAllTheirOtherTextWhenAnEntryChanges) {
  const std::string head = "# Ours\r\nriffle-tuning 1\r\nDevice  A # the server\r\n";
  const std::string tail = "\r\n# Theirs\r\ndevice b\r\nKEY => kernel=theirs";
  const std::string text = head + "key => kernel=old  # slow on Mondays\r\n" + tail;
  EXPECT_EQ(edited(text, {"a", "key", {"new"}, "name"}),
            head + "key => kernel=new  # slow on Mondays\r\n" + tail);
  EXPECT_EQ(edited(text, {"a", "key", {}, "name"}), head + "  # slow on Mondays\r\n" + tail);
  EXPECT_EQ(edited(text, {"a", "key", {}, "slow on Mondays"}), head + tail);
  EXPECT_EQ(edited(head + tail, {"a", "key", {"new"}, "two\nlines"}),
            head + "key => kernel=new  # two?lines\r\n" + tail);
  EXPECT_EQ(edited(text, {"c", "key", {"new"}}), text + "\r\n\r\ndevice c\r\nkey => kernel=new\r\n");
  EXPECT_EQ(edited(text, {"c", "key"}), text);
}

TEST(TuningFiles, KeepNoByteOrderMarkInAKey) {
  for (const char* marks : {"\xEF\xBB\xBF\xEF\xBB\xBF", " \xEF\xBB\xBF"}) {
    EXPECT_EQ(value_of(parse_tuning(kVersion1 + std::string(marks) + "key => kernel=k", "file")).back().key,
              "key");
  }
}

TEST(TuningFiles, TakeALineWithAnArrowAsAnEntryWhateverItsKey) {
  EXPECT_EQ(value_of(parse_tuning(kVersion1 + std::string("device => kernel=k"), "file")).size(), 2U);
}

TEST(TuningFiles, GiveAWrongLinesPlaceAndCause) {
  EXPECT_TRUE(
      fails_with(parse_tuning("riffle-tuning 2\n", "file").status(), "file:1: version '2' is unknown"));
  EXPECT_TRUE(fails_with(parse_tuning("transpose\n", "file").status(), "not a tuning file"));
  EXPECT_TRUE(fails_with(parse_tuning("riffle-tuning 1\nkey => kernel=k\n", "file").status(),
                         "file:2: an entry needs a 'device NAME'"));
  EXPECT_TRUE(fails_with(parse_tuning(std::string(kVersion1) + "key => kernel=k store=9\n", "file").status(),
                         "file:5: store: 9 is outside"));
}

class Entries : public BackendTest {
 protected:
  void TearDown() override {
    clear_tuning();
    std::filesystem::remove(path_);
  }

  // The description of the line's plan under one entry.
  std::string tuned(const std::string& line, const std::string& where, const std::string& choice) {
    const Case item = parse_case(line);
    std::ofstream(path_) << "riffle-tuning 1\ndevice " << where << "\n"
                         << tuning_key(item.problem()) << " => " << choice << "\n";
    clear_tuning();
    require(load_tuning(path_.c_str()));
    for (const size_t misalign : {0, 4}) expect_right(line, {misalign});
    return value_of(make_plan(item.problem(), device))->description;
  }

 private:
  std::string path_ = testing::TempDir() + "riffle-tuning-" + std::to_string(getpid());
};
INSTANTIATE_TEST_SUITE_P(, Entries, testing::Values(Backend::cpu, Backend::cuda, Backend::opencl),
                         backend_name);

TEST_P(Entries, AreUsedOrSkippedWithTheReason) {
  const std::string line = "transpose dtype=f32 shape=64,64";
  const std::string here = value_of(device_key(device));
  const auto names = [&](const std::string& text, Family family) {
    for (const Choice& choice : kernel_candidates(parse_case(text).problem(), device)) {
      if (choice.variant->family == family) return std::string(choice.variant->name);
    }
    return std::string("none");
  };
  const std::string slow = names(line, Family::gather);
  const auto has = [](const std::string& text, const std::string& part) {
    return text.find(part) != std::string::npos;
  };
  EXPECT_PRED2(has, tuned(line, here, "kernel=" + slow), "kernel: " + slow);
  EXPECT_PRED2(has, tuned(line, "cpu/another", "kernel=" + slow),
               "skipped: it is for the device cpu/another");
  EXPECT_PRED2(has, tuned(line, here, "kernel=avx9/tile"), "skipped: this build lacks the kernel avx9/tile");
  EXPECT_PRED2(has, tuned(line, here, "kernel=" + names("transpose dtype=f32 shape=2,64", Family::weave)),
               "cannot serve this call");
}

}  // namespace
}  // namespace riffle::test
