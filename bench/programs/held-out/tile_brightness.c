/*
 * bug: OpenMP, atomicity with a data race: a scratch variable is missing from the private clause
 * functions: measure_tiles
 * flags: -O0 -fopenmp
 */
#include "../testing.h"

enum { TILES = 4, PIXELS = 64 };

static long render_tile(int tile)
{
    other_work(100 + 230L * tile);
    return PIXELS * (10L + tile);
}

static void measure_tiles(long *brightness)
{
    long total;
#ifdef FIXED
#pragma omp parallel for num_threads(TILES) private(total)
#else
#pragma omp parallel for num_threads(TILES)
#endif
    for (int tile = 0; tile < TILES; tile++) {
        total = render_tile(tile);
        brightness[tile] = total / PIXELS;
    }
}

int main(void)
{
    long brightness[TILES];
    measure_tiles(brightness);
    for (int tile = 0; tile < TILES; tile++)
        CHECK(brightness[tile] == 10 + tile);
    return 0;
}
