#include <ptxlab.h>

enum { ADD, MULTIPLY, XOR, ROTATE, SAVE, ADD_SAVED, SKIP_IF_BELOW, SKIP_IF_ODD };
struct Instruction { int opcode; uint32_t operand; };
struct Program { struct Instruction code[32]; int length; };

KERNEL void interpret(struct Program program, const uint32_t *x, uint32_t *out, int n) {
  int i = global_id();
  if (i >= n) return;
  uint32_t value = x[i], saved = 0;
  for (int pc = 0; pc < program.length; pc++) {
    uint32_t operand = program.code[pc].operand;
    switch (program.code[pc].opcode) {
      case ADD: value += operand; break;
      case MULTIPLY: value *= operand; break;
      case XOR: value ^= operand; break;
      case ROTATE: value = value << (operand & 31) | value >> (-operand & 31); break;
      case SAVE: saved = value; break;
      case ADD_SAVED: value += saved; break;
      case SKIP_IF_BELOW: if (value < operand) pc++; break;
      case SKIP_IF_ODD: if (value & 1) pc++; break;
    }
  }
  out[i] = value;
}
