// lite_runner MODEL FOLDER RUNS: runs a .ms file on one thread. It reads FOLDER/inputN and writes
// FOLDER/outputN, as raw elements. It prints the least seconds of a run, and then each output's
// TypeId and sizes.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "include/api/model.h"

static void require(bool holds, const char *cause) {
  if (holds) return;
  std::fprintf(stderr, "%s\n", cause);
  std::exit(1);
}

int main(int argc, char **argv) {
  require(argc == 4, "usage: lite_runner MODEL FOLDER RUNS");
  const std::string folder = argv[2];
  auto cpu = std::make_shared<mindspore::Context>();
  cpu->MutableDeviceInfo() = {std::make_shared<mindspore::CPUDeviceInfo>()};
  cpu->SetThreadNum(1);
  mindspore::Model model;
  require(model.Build(std::string(argv[1]), mindspore::kMindIR_Lite, cpu).IsOk(), "it does not load");

  std::vector<mindspore::MSTensor> inputs = model.GetInputs(), outputs;
  int index = 0;
  for (auto &input : inputs) {
    const std::string path = folder + "/input" + std::to_string(index++);
    require(std::filesystem::file_size(path) == input.DataSize(), "an input has another size");
    std::ifstream(path).read(static_cast<char *>(input.MutableData()), input.DataSize());
  }
  std::chrono::duration<double> least = std::chrono::hours(1);
  for (int runs = std::atoi(argv[3]); runs > 0; runs--) {
    const auto start = std::chrono::steady_clock::now();
    require(model.Predict(inputs, &outputs).IsOk(), "it does not run");
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  std::printf("%g", least.count());
  index = 0;
  for (auto &output : outputs) {
    std::ofstream file(folder + "/output" + std::to_string(index++));
    file.write(static_cast<const char *>(output.Data().get()), output.DataSize());
    std::printf("\n%d", static_cast<int>(output.DataType()));
    for (long long size : output.Shape()) std::printf(" %lld", size);
  }
}
