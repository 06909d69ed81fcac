/* A register-tiled matrix product. A BLAS would bring its own spinning threads, and sums that change with the batch. */
#include <stddef.h>
#include <string.h>

typedef struct {
    const float *data;
    ptrdiff_t down, across;
} Matrix;

typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

/* Copies four columns of a matrix that is stored column by column into four lanes of a panel. */
static inline void transpose_four(const float *source, Matrix matrix, ptrdiff_t steps, float *panel, ptrdiff_t width) {
    ptrdiff_t step = 0;
    for (; matrix.down == 1 && step + 4 <= steps; step += 4) {
        quad lines[4];
        for (int lane = 0; lane < 4; lane++) lines[lane] = *(const quad *)(source + lane * matrix.across + step);
        for (int s = 0; s < 4; s++)
            *(quad *)(panel + (step + s) * width) = (quad){lines[0][s], lines[1][s], lines[2][s], lines[3][s]};
    }
    for (; step < steps; step++)
        for (int lane = 0; lane < 4; lane++) panel[step * width + lane] = source[lane * matrix.across + step * matrix.down];
}

#define NAME matmul_portable
#define TARGET
#define LANES 4
#define VECTORS 2
#include "matmul_tile.h"

#ifdef __x86_64__
#define NAME matmul_avx2
#define TARGET __attribute__((target("avx2,fma")))
#define LANES 8
#define VECTORS 2
#include "matmul_tile.h"

#define NAME matmul_avx512
#define TARGET __attribute__((target("avx512f")))
#define LANES 16
#define VECTORS 4
#include "matmul_tile.h"
#endif

/* `lanes` caps the vector width, so that tests reach the narrower forms on a wide machine. */
static void despur_matmul(Matrix left, Matrix right, const float *bias, float *out, ptrdiff_t out_stride,
                          ptrdiff_t rows, ptrdiff_t depth, ptrdiff_t columns, int lanes) {
    __typeof__(matmul_portable) *product = matmul_portable;
#ifdef __x86_64__
    if (lanes >= 8 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) product = matmul_avx2;
    if (lanes >= 16 && __builtin_cpu_supports("avx512f")) product = matmul_avx512;
#endif
    product(left, right, bias, out, out_stride, rows, depth, columns);
}
