// What a test has said of its pretend node, in the file that FAKE_NODE names. It is read afresh for
// each question, so that a test can change it under a running command. A line is a key and numbers.
#pragma once

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

namespace fake {

/// The numbers of all lines with that key.
inline std::vector<double> numbers(const std::string& key) {
  const char* path = std::getenv("FAKE_NODE");
  std::ifstream file(path != nullptr ? path : "");
  std::vector<double> all;
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    if (std::string word; words >> word && word == key) {
      while (words >> word) {
        all.push_back(std::stod(word));
      }
    }
  }
  return all;
}

inline double number(const std::string& key, double otherwise = 0) {
  const std::vector<double> all = numbers(key);
  return all.empty() ? otherwise : all.back();
}

}  // namespace fake
