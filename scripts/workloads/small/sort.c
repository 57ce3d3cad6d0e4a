// Quicksort, finished by insertion sort: branches that no predictor can learn.
#include "small.h"

enum { COUNT = 50000, ROUNDS = 80, SHORT_RUN = 12 };

static void insertion_sort(uint32_t *items, int count) {
  for (int i = 1; i < count; i++) {
    uint32_t item = items[i];
    int place = i;
    for (; place > 0 && items[place - 1] > item; place--) items[place] = items[place - 1];
    items[place] = item;
  }
}

static void quicksort(uint32_t *items, int count) {
  while (count > SHORT_RUN) {
    uint32_t pivot = items[count / 2];
    int low = 0, high = count - 1;
    while (low <= high) {
      while (items[low] < pivot) low++;
      while (items[high] > pivot) high--;
      if (low > high) break;
      uint32_t held = items[low];
      items[low++] = items[high];
      items[high--] = held;
    }
    quicksort(items, high + 1);
    items += low;
    count -= low;
  }
  insertion_sort(items, count);
}

static uint64_t work(void) {
  static uint32_t items[COUNT];
  uint64_t checksum = 0;
  for (int round = 0; round < ROUNDS; round++) {
    for (int i = 0; i < COUNT; i++) items[i] = next_random();
    quicksort(items, COUNT);
    for (int i = 0; i < COUNT; i++) checksum = checksum * 31 + items[i];
  }
  return checksum;
}
