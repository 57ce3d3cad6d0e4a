// A register machine that counts Collatz steps: one switch in a loop.
#include "small.h"

enum { STARTS = 260000 };

typedef enum { SET, ADD, MULTIPLY, AND, HALVE, JUMP, JUMP_IF_EQUAL, RETURN } Operation;
typedef struct { uint8_t operation, a, b, c; } Instruction;
enum { NUMBER, STEPS, ONE, THREE, PARITY, REGISTERS };

// Not constant, or the compiler could run it ahead of time.
Instruction collatz[] = {
    {SET, ONE, 1},
    {SET, THREE, 3},
    /* 2 */ {JUMP_IF_EQUAL, 11, NUMBER, ONE},
    {ADD, STEPS, STEPS, ONE},
    {AND, PARITY, NUMBER, ONE},
    {JUMP_IF_EQUAL, 8, PARITY, ONE},
    {HALVE, NUMBER, NUMBER},
    {JUMP, 2},
    /* 8 */ {MULTIPLY, NUMBER, NUMBER, THREE},
    {ADD, NUMBER, NUMBER, ONE},
    {JUMP, 2},
    /* 11 */ {RETURN, STEPS},
};

static uint64_t interpret(const Instruction *code, uint64_t argument) {
  uint64_t r[REGISTERS] = {argument};
  for (int next = 0;;) {
    Instruction i = code[next++];
    switch ((Operation)i.operation) {
      case SET: r[i.a] = i.b; break;
      case ADD: r[i.a] = r[i.b] + r[i.c]; break;
      case MULTIPLY: r[i.a] = r[i.b] * r[i.c]; break;
      case AND: r[i.a] = r[i.b] & r[i.c]; break;
      case HALVE: r[i.a] = r[i.b] / 2; break;
      case JUMP: next = i.a; break;
      case JUMP_IF_EQUAL: if (r[i.b] == r[i.c]) next = i.a; break;
      case RETURN: return r[i.a];
    }
  }
}

static uint64_t work(void) {
  uint64_t steps = 0;
  for (int i = 0; i < STARTS; i++) steps += interpret(collatz, 1 + next_random() % 1000000);
  return steps;
}
