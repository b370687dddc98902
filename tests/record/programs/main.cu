#include <iostream>

#include "plain.cuh"

static std::map<std::string, long> options;

long option(const std::string& key, long fallback) { return options.contains(key) ? options[key] : fallback; }

Programs& programs() {
  static Programs all;
  return all;
}

int main(int argc, char** argv) try {
  for (int i = 2; i < argc; ++i) {
    const std::string word = argv[i];
    options[word.substr(0, word.find('='))] = std::stol(word.substr(word.find('=') + 1));
  }
  programs().at(argv[1])();
  check(cudaDeviceSynchronize());
  if (option("reset") != 0) check(cudaDeviceReset());
  std::cout << "done\n";
  return static_cast<int>(option("status"));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 70;
}
