// usage: strings [ROUNDS]    Calls libc's string, number and allocation routines at many lengths and alignments.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <wchar.h>

static char text[20000], copy[20000];

static int by_byte(const void *a, const void *b) { return *(const char *)a - *(const char *)b; }

int main(int argc, char **argv) {
  unsigned long rounds = argc > 1 ? strtoul(argv[1], NULL, 10) : -1, sum = 0, seed = 1;
  for (size_t i = 0; i < sizeof text; i++) text[i] = 'a' + i * i % 23;
  while (rounds--) {
    seed = seed * 6364136223846793005 + 1442695040888963407;
    size_t length = (seed >> 40) % (seed >> 61 ? 150 : 9000);
    char *a = text + (seed >> 20) % 5000, *b = copy + (seed >> 30) % 5000, kept = a[length];
    a[length] = 0;
    memset(b, 'x', length + 1);
    sum += strlen(strcpy(b, a)) + strnlen(a, 70) + !strcmp(a, b) + !strncmp(a, b, 40) + !strcasecmp(a, b);
    sum += !memcmp(a, b, length) + !strchr(a, 'z') + !strrchr(a, 'b') + !memchr(a, 'q', length);
    sum += !memrchr(a, 'c', length) + !strstr(a, "jq") + strspn(a, "abcej") + strcspn(a, "sq");
    memmove(b + 3, b, length);
    strncpy(b, a, 50);
    memcpy(b, a, length + 1);
    strcat(b, "end");
    qsort(b, length % 12, 1, by_byte);
    char *number = calloc(1, 40 + length);
    snprintf(number, 40, "%.3f %zu", log(length + 1.5) * sqrt(length), length);
    sum += (unsigned long)strtod(number, NULL) + wcslen(&L"wide characters"[length % 9]) + *b;
    free(number);
    a[length] = kept;
  }
  printf("%lu\n", sum);
}
