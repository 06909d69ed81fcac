/* The matrix product for one vector width. matmul.h includes this once for each instruction set.
   Every element is summed in the same order wherever its row stands, so a row's result never depends on its batch. */

TARGET static void NAME(Matrix left, Matrix right, const float *bias, float *out, ptrdiff_t out_stride,
                        ptrdiff_t rows, ptrdiff_t depth, ptrdiff_t columns) {
    typedef float vector __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
    enum { WIDTH = LANES * VECTORS, ROWS = 6, DEPTH = 4096 / WIDTH };
    float panel[DEPTH * WIDTH] __attribute__((aligned(64)));
    static const float zeros[WIDTH];

    for (ptrdiff_t column = 0; column < columns; column += WIDTH)
        for (ptrdiff_t first = 0; first < depth; first += DEPTH) {
            const ptrdiff_t steps = depth - first < DEPTH ? depth - first : DEPTH;
            const float *source = right.data + first * right.down + column * right.across;
            if (right.across == 1)
                for (ptrdiff_t step = 0; step < steps; step++)
                    memcpy(panel + step * WIDTH, source + step * right.down, sizeof(float) * WIDTH);
            else
                for (ptrdiff_t lane = 0; lane < WIDTH; lane += 4)
                    transpose_four(source + lane * right.across, right, steps, panel + lane, WIDTH);

            for (ptrdiff_t row = 0; row < rows; row += ROWS) {
                const float *inputs[ROWS];
                float *outputs[ROWS];
                vector sums[ROWS][VECTORS];
                for (int r = 0; r < ROWS; r++) {
                    /* A short last tile computes its last row again. */
                    const ptrdiff_t at = row + r < rows ? row + r : rows - 1;
                    inputs[r] = left.data + at * left.down + first * left.across;
                    outputs[r] = out + at * out_stride + column;
                    const float *start = first ? outputs[r] : bias ? bias + column : zeros;
                    for (int v = 0; v < VECTORS; v++) sums[r][v] = ((const vector *)start)[v];
                }
                for (ptrdiff_t step = 0; step < steps; step++)
                    for (int r = 0; r < ROWS; r++)
                        for (int v = 0; v < VECTORS; v++)
                            sums[r][v] += inputs[r][step * left.across] * ((const vector *)panel)[step * VECTORS + v];
                for (int r = 0; r < ROWS; r++)
                    for (int v = 0; v < VECTORS; v++) ((vector *)outputs[r])[v] = sums[r][v];
            }
        }
}

#undef NAME
#undef TARGET
#undef LANES
#undef VECTORS
