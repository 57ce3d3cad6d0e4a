// Multiplies matrices and factorises the product: regular, vectorised loop nests.
#include <math.h>

#include "small.h"

enum { SIZE = 100, ROUNDS = 1000 };

typedef double Matrix[SIZE][SIZE];

static void fill(Matrix matrix) {
  for (int row = 0; row < SIZE; row++)
    for (int column = 0; column < SIZE; column++)
      matrix[row][column] = next_random() % 1000 / 1000.0 + (row == column ? SIZE : 0);
}

static void multiply(Matrix product, Matrix left, Matrix right) {
  for (int row = 0; row < SIZE; row++) {
    for (int column = 0; column < SIZE; column++) product[row][column] = 0;
    for (int k = 0; k < SIZE; k++)
      for (int column = 0; column < SIZE; column++) product[row][column] += left[row][k] * right[k][column];
  }
}

// The diagonal dominates, so elimination needs no pivoting.
static double log_determinant(Matrix matrix) {
  double sum = 0;
  for (int k = 0; k < SIZE; k++) {
    sum += log(matrix[k][k]);
    for (int row = k + 1; row < SIZE; row++) {
      double factor = matrix[row][k] / matrix[k][k];
      for (int column = k; column < SIZE; column++) matrix[row][column] -= factor * matrix[k][column];
    }
  }
  return sum;
}

static uint64_t work(void) {
  static Matrix left, right, product;
  double sum = 0;
  for (int round = 0; round < ROUNDS; round++) {
    fill(left);
    fill(right);
    multiply(product, left, right);
    sum += log_determinant(product);
  }
  return sum * 1e6;
}
