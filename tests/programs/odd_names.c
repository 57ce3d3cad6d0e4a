// Functions whose names mean something to a browser, a terminal or Graphviz.
//# flags: -g
#define NAMED(function, name) \
  void function(int round) __asm__(name); \
  __attribute__((noinline)) void function(int round) { if (round % 3) sink = round, sink = 0; }

volatile int sink;

#line 1 "<img src=y>&amp;.c"
NAMED(markup, "</script><img src=x>")
NAMED(quotes, "say \"\\N\" &lt; <!--")
NAMED(control, "red\033[31m")
void (*volatile functions[])(int) = {markup, markup, quotes, control};

int main(void) {
  for (int round = 0; round < 20000; round++) functions[round % 4](round);
}
