#ifndef GRAM_CUH
#define GRAM_CUH

#ifndef DATA_TYPE
#define DATA_TYPE float
#endif

#define LINE_BLOCK_X 256
#define TILE_BLOCK_X 32
#define TILE_BLOCK_Y 8

/* In per cent. */
#define ALLOWED_ERROR 0.5

#endif
