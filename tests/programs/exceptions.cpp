// Exceptions pass through hot, cold and split frames. The last call throws where the training run never did.
//# unseen arguments: throw
//# hot: main _Z5guardj
#include <cstdio>
#include <stdexcept>
#include <string>

#define APART __attribute__((noinline))

static volatile unsigned cleaned;

struct Cleanup {
  unsigned amount;
  ~Cleanup() { cleaned = cleaned + amount; }
};

APART unsigned check(unsigned value) {
  if (value % 499 == 498) throw std::runtime_error(std::to_string(value));
  if (value == 1000000) throw 7;
  return value;
}

APART unsigned relay(unsigned value) {
  Cleanup outer{1};
  if (value % 37 < 1) {
    Cleanup inner{value};
    return check(value + 1) + check(value);
  }
  return check(value) * 3;
}

APART unsigned guard(unsigned value) {
  try {
    Cleanup cleanup{2};
    return relay(value);
  } catch (const std::runtime_error &error) {
    return error.what()[0];
  } catch (int code) {
    return code;
  }
}

int main(int count, char **) {
  unsigned sum = 0;
  for (unsigned value = 0; value < 20000; value++) sum += guard(value);
  if (count > 1) sum += guard(1000000);
  std::printf("%u %u\n", sum, cleaned);
}
