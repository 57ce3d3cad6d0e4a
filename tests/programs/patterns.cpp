// A sizeable program for little text: the standard library's regular expressions, maps and sorting.
#include <algorithm>
#include <cstdio>
#include <map>
#include <regex>
#include <string>
#include <vector>

int main() {
  std::map<std::string, int> found;
  unsigned state = 1;
  for (const char *pattern : {"([a-d]+)\\s(e|f){2,}", "\\b[[:alpha:]]{3}\\d?\\b", "(?:ab|cd)*?[^a-f ]"}) {
    std::regex expression(pattern);
    for (int line = 0; line < 150; line++) {
      std::string text;
      while (text.size() < 60) text += "abcdef 12"[((state = state * 1664525 + 1013904223) >> 16) % 9];
      for (std::sregex_iterator match(text.begin(), text.end(), expression), end; match != end; ++match)
        found[match->str()]++;
    }
  }
  std::vector<std::pair<int, std::string>> ranked;
  for (auto &[text, count] : found) ranked.emplace_back(count, text);
  std::sort(ranked.rbegin(), ranked.rend());
  std::printf("%zu %s\n", ranked.size(), ranked[0].second.c_str());
}
