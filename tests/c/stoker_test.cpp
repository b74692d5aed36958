#include "stoker/c/stoker.h"

#include <cmath>
#include <memory>
#include <thread>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "tests/support/records.h"

namespace stoker::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Labels = std::vector<std::int64_t>;
using Pipeline = std::unique_ptr<stoker_pipeline, decltype(&stoker_pipeline_destroy)>;

class CInterface : public ::testing::Test {
 protected:
  // Records 0 to 9 in order, of 8 x 8 pixels, in batches of 4.
  Pipeline create(std::vector<const char*> flags = {}, int expected = STOKER_OK) const {
    flags.insert(flags.begin(),
                 {data.c_str(), "--nois_training", "--batch_size=4", "--image_size=8"});
    stoker_pipeline* pipeline = nullptr;
    EXPECT_EQ(stoker_pipeline_create(flags.data(), flags.size(), &pipeline), expected)
        << stoker_last_error();
    return {pipeline, stoker_pipeline_destroy};
  }

  static DLManagedTensor* next_field(const Pipeline& pipeline, const char* name) {
    stoker_batch* batch = nullptr;
    DLManagedTensor* tensor = nullptr;
    if (stoker_pipeline_next(pipeline.get(), -1, &batch) != STOKER_OK) return nullptr;
    EXPECT_EQ(stoker_batch_tensor(batch, name, &tensor), STOKER_OK);
    stoker_batch_release(batch);
    return tensor;
  }

  static Labels next_labels(const Pipeline& pipeline) {
    DLManagedTensor* tensor = next_field(pipeline, "label");
    if (tensor == nullptr) return {};
    const auto* first = static_cast<const std::int64_t*>(tensor->dl_tensor.data);
    Labels labels(first, first + tensor->dl_tensor.shape[0]);
    tensor->deleter(tensor);
    return labels;
  }

  static std::string text_from(int (*function)(stoker_pipeline*, char**),
                               const Pipeline& pipeline) {
    char* text = nullptr;
    EXPECT_EQ(function(pipeline.get(), &text), STOKER_OK);
    const std::unique_ptr<char, decltype(&stoker_text_free)> owner(text, stoker_text_free);
    return text;
  }

  static int status_of_next(const Pipeline& pipeline, double seconds = -1) {
    stoker_batch* batch = nullptr;
    const int status = stoker_pipeline_next(pipeline.get(), seconds, &batch);
    EXPECT_EQ(batch != nullptr, status == STOKER_OK);
    stoker_batch_release(batch);
    return status;
  }

  void spoil_record_five() const {
    write_shards(dir, {10}, "none",
                 [](auto label) { return label == 5 ? "junk" : raw_example(label); });
  }

  TempDir dir;
  std::string data =
      "--data=" + write_shards(dir, {10}, "none", [](auto label) { return raw_example(label); });
};

TEST_F(CInterface, GivesEachRecordAndThenTheEnd) {
  const Pipeline pipeline = create();
  EXPECT_THAT(next_labels(pipeline), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(next_labels(pipeline), ElementsAre(4, 5, 6, 7));

  stoker_batch* batch = nullptr;
  ASSERT_EQ(stoker_pipeline_next(pipeline.get(), INFINITY, &batch), STOKER_OK);
  EXPECT_EQ(stoker_batch_rows(batch), 2);
  EXPECT_STREQ(stoker_batch_field(batch, 0), "image");
  EXPECT_STREQ(stoker_batch_field(batch, 1), "label");
  EXPECT_EQ(stoker_batch_field(batch, 2), nullptr);
  DLManagedTensor* tensor = nullptr;
  EXPECT_EQ(stoker_batch_tensor(batch, "labels", &tensor), STOKER_CONFIG_ERROR);
  EXPECT_THAT(stoker_last_error(), HasSubstr("Did you mean 'label'?"));
  stoker_batch_release(batch);

  EXPECT_EQ(status_of_next(pipeline), STOKER_END);
  EXPECT_EQ(status_of_next(pipeline, 0), STOKER_END);
}

TEST_F(CInterface, ATensorDescribesItsMemoryAndOutlivesThePipeline) {
  DLManagedTensor* managed = next_field(create(), "image");
  const DLTensor& tensor = managed->dl_tensor;
  EXPECT_EQ(tensor.device.device_type, kDLCPU);
  EXPECT_THAT(Labels(tensor.shape, tensor.shape + tensor.ndim), ElementsAre(4, 1, 8, 8));
  EXPECT_THAT(Labels(tensor.strides, tensor.strides + tensor.ndim), ElementsAre(64, 64, 8, 1));
  const auto level = static_cast<unsigned char>(noise(64, 3).back());
  EXPECT_EQ(static_cast<const float*>(tensor.data)[255], (level - 128) / 128.0);
  const std::jthread elsewhere([managed] { managed->deleter(managed); });
}

#ifdef DLPACK_MAJOR_VERSION
TEST_F(CInterface, AVersionedTensorIsTheSameMemoryAndOutlivesItsBatch) {
  stoker_batch* batch = nullptr;
  ASSERT_EQ(stoker_pipeline_next(create().get(), -1, &batch), STOKER_OK);
  DLManagedTensor* plain = nullptr;
  DLManagedTensorVersioned* versioned = nullptr;
  ASSERT_EQ(stoker_batch_tensor(batch, "label", &plain), STOKER_OK);
  ASSERT_EQ(stoker_batch_tensor_versioned(batch, "label", &versioned), STOKER_OK);
  stoker_batch_release(batch);
  EXPECT_EQ(versioned->dl_tensor.data, plain->dl_tensor.data);
  plain->deleter(plain);
  EXPECT_EQ(versioned->version.major, 1);
  EXPECT_EQ(versioned->flags, 0);
  EXPECT_EQ(versioned->dl_tensor.shape[0], 4);
  EXPECT_EQ(static_cast<const std::int64_t*>(versioned->dl_tensor.data)[3], 3);
  versioned->deleter(versioned);
}
#endif

TEST_F(CInterface, NamesEachTypeAsDlpackDoes) {
  const auto type_of = [&](const char* flag, const char* field) {
    DLManagedTensor* tensor = next_field(create({flag}), field);
    const DLDataType type = tensor->dl_tensor.dtype;
    tensor->deleter(tensor);
    return std::vector<int>{type.code, type.bits, type.lanes};
  };
  EXPECT_THAT(type_of("--output_dtype=float32", "image"), ElementsAre(kDLFloat, 32, 1));
  EXPECT_THAT(type_of("--output_dtype=float16", "image"), ElementsAre(kDLFloat, 16, 1));
  EXPECT_THAT(type_of("--output_dtype=bfloat16", "image"), ElementsAre(kDLBfloat, 16, 1));
  EXPECT_THAT(type_of("--output_dtype=uint8", "image"), ElementsAre(kDLUInt, 8, 1));
  EXPECT_THAT(type_of("--output_dtype=uint8", "label"), ElementsAre(kDLInt, 64, 1));
}

TEST_F(CInterface, RestoresASavedPositionOrStaysAsItWas) {
  const Pipeline first = create();
  next_labels(first);
  const std::string state = text_from(stoker_pipeline_save, first);

  const Pipeline second = create();
  stoker_pipeline_cancel(second.get());
  ASSERT_EQ(stoker_pipeline_restore(second.get(), state.c_str()), STOKER_OK);
  EXPECT_THAT(next_labels(second), ElementsAre(4, 5, 6, 7));
  EXPECT_EQ(stoker_pipeline_restore(second.get(), state.substr(0, 40).c_str()), STOKER_DATA_ERROR);
  EXPECT_EQ(stoker_pipeline_restore(second.get(), ""), STOKER_CONFIG_ERROR);
  EXPECT_THAT(next_labels(second), ElementsAre(8, 9));

  EXPECT_EQ(stoker_pipeline_restore(create({"--seed=1"}).get(), state.c_str()),
            STOKER_STATE_MISMATCH);
  EXPECT_THAT(stoker_last_error(), HasSubstr("seed"));
}

TEST_F(CInterface, ABadRecordIsAnErrorAtItsPlaceAndEverAfter) {
  spoil_record_five();
  const Pipeline pipeline = create();
  EXPECT_THAT(next_labels(pipeline), ElementsAre(0, 1, 2, 3));
  EXPECT_EQ(status_of_next(pipeline), STOKER_DATA_ERROR);
  EXPECT_THAT(stoker_last_error(), HasSubstr("train-0: record 5"));
  EXPECT_EQ(status_of_next(pipeline), STOKER_DATA_ERROR);
  const std::jthread other([] { EXPECT_STREQ(stoker_last_error(), ""); });
}

TEST_F(CInterface, StatisticsNameWhatWasSkipped) {
  spoil_record_five();
  const Pipeline pipeline = create({"--on_error=skip"});
  while (status_of_next(pipeline) == STOKER_OK) {
  }
  const auto json = nlohmann::json::parse(text_from(stoker_pipeline_statistics, pipeline));
  EXPECT_EQ(json["delivered"], 3);
  EXPECT_EQ(json["skipped"], 1);
  EXPECT_THAT(json["skipped_records"][0].get<std::string>(), HasSubstr("record 5"));
  EXPECT_EQ(json["stages"].back()["name"], "decode");
}

TEST_F(CInterface, ATimeOutLosesNothing) {
  const Pipeline pipeline = create({"--batch_size=1"});
  int batches = 0;
  for (int status = STOKER_OK; status == STOKER_OK || status == STOKER_NOT_YET;) {
    status = status_of_next(pipeline, 0);
    batches += status == STOKER_OK ? 1 : 0;
  }
  EXPECT_EQ(batches, 10);
}

TEST_F(CInterface, AnotherThreadCanCancelOrRestore) {
  const Pipeline pipeline = create({"--num_epochs=endless"});
  const std::string state = text_from(stoker_pipeline_save, pipeline);
  const std::jthread other([&] {
    EXPECT_EQ(stoker_pipeline_restore(pipeline.get(), state.c_str()), STOKER_OK);
    stoker_pipeline_cancel(pipeline.get());
  });
  int status = STOKER_OK;
  while (status == STOKER_OK) status = status_of_next(pipeline);
  EXPECT_EQ(status, STOKER_CANCELLED);
}

TEST_F(CInterface, BadArgumentsAreErrors) {
  EXPECT_EQ(create({"--batchsize=2"}, STOKER_CONFIG_ERROR), nullptr);
  EXPECT_THAT(stoker_last_error(), HasSubstr("Did you mean --batch_size?"));
  EXPECT_EQ(create({nullptr}, STOKER_CONFIG_ERROR), nullptr);

  stoker_pipeline* none = nullptr;
  stoker_batch* batch = nullptr;
  EXPECT_EQ(stoker_pipeline_create(nullptr, 0, &none), STOKER_CONFIG_ERROR);
  EXPECT_THAT(stoker_last_error(), HasSubstr("no data was named"));
  EXPECT_EQ(stoker_pipeline_create(nullptr, 1, &none), STOKER_CONFIG_ERROR);
  EXPECT_EQ(stoker_pipeline_next(nullptr, 0, &batch), STOKER_CONFIG_ERROR);
  EXPECT_STREQ(stoker_last_error(), "the argument 'pipeline' is null");
  EXPECT_EQ(stoker_pipeline_next(create().get(), 0, nullptr), STOKER_CONFIG_ERROR);
  EXPECT_EQ(stoker_pipeline_next(create().get(), NAN, &batch), STOKER_CONFIG_ERROR);
  EXPECT_EQ(stoker_batch_rows(nullptr), 0);
  stoker_pipeline_cancel(nullptr);
  stoker_pipeline_destroy(nullptr);
}

}  // namespace
}  // namespace stoker::testing
