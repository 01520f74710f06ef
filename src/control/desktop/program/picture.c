#include "control/desktop/program/picture.h"

#include <endian.h>
#include <errno.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

enum {
    CHANNELS = 3,
    PNG_FILTER_UP = 2,
    BLOCK = 16, /* pixels, of which a run repeats all or none */
    SLACK = 4,
};

#ifdef __x86_64__
#define WITH_BYTE_SHUFFLE __attribute__((target_clones("ssse3", "default")))
#else
#define WITH_BYTE_SHUFFLE
#endif

/* Empties `buffer`, and makes it `size` bytes long with SLACK to spare. */
static void *resize(Buffer *buffer, size_t size)
{
    *buffer = (Buffer){buffer->data, 0, buffer->capacity};
    uint8_t *data = buffer_reserve(buffer, size + SLACK);
    buffer->length = data ? size : 0;
    return data;
}

static const uint32_t *row_of(const Image *image, int32_t y)
{
    return image->pixels + (size_t)y * image->stride;
}

static bool fail_memory(Desktop *desktop)
{
    return refuse(desktop, ENOMEM, "the sandbox has no memory left for a picture");
}

/* A line is cut both into `from` cells and into `to` cells. This is how much of the cell `source`
 * lies in the cell `target`, where all of the latter is `from`. */
static int32_t overlap(int32_t source, int32_t from, int32_t target, int32_t to)
{
    int32_t start = source * to > target * from ? source * to : target * from;
    int32_t end = (source + 1) * to < (target + 1) * from ? (source + 1) * to : (target + 1) * from;
    return end - start;
}

static void sum_rows(const Image *image, int32_t y, int32_t height, uint32_t *restrict sums)
{
    size_t size = (size_t)image->width * sizeof *image->pixels;
    memset(sums, 0, size * sizeof *sums);
    int32_t weight;
    for (int32_t row = y * image->height / height;
         (weight = overlap(row, image->height, y, height)) > 0; row++) {
        const uint8_t *restrict bytes = (const uint8_t *)row_of(image, row);
        for (size_t i = 0; i < size; i++)
            sums[i] += bytes[i] * (uint32_t)weight;
    }
}

static uint32_t average_columns(const Image *image, const uint32_t *sums, int32_t x, int32_t width)
{
    float share = 1 / ((float)image->width * (float)image->height);
    float totals[4] = {0};
    int32_t weight;
    for (int32_t column = x * image->width / width;
         (weight = overlap(column, image->width, x, width)) > 0; column++)
        for (size_t i = 0; i < COUNT(totals); i++)
            totals[i] += (float)(int32_t)sums[(size_t)column * 4 + i] * (float)weight;
    uint32_t pixel = 0;
    for (size_t i = 0; i < CHANNELS; i++)
        pixel |= (uint32_t)(int32_t)(totals[i] * share + 0.499F) << 8 * i;
    return pixel;
}

/* Each pixel is the mean of the area that it stands for, which keeps thin strokes readable. */
bool picture_shrink(Desktop *desktop, Image *image, int32_t width, int32_t height)
{
    if (width >= image->width && height >= image->height)
        return true;
    uint32_t *pixels = resize(&desktop->scaled, (size_t)width * height * sizeof *pixels);
    uint32_t *sums = resize(&desktop->rows, (size_t)image->width * 4 * sizeof *sums);
    if (!pixels || !sums)
        return fail_memory(desktop);
    for (int32_t y = 0; y < height; y++) {
        sum_rows(image, y, height, sums);
        for (int32_t x = 0; x < width; x++)
            pixels[(size_t)y * width + x] = average_columns(image, sums, x, width);
    }
    *image = (Image){pixels, width, height, width};
    return true;
}

/* Writes up to SLACK bytes past the row. */
WITH_BYTE_SHUFFLE static void put_rgb(const uint32_t *pixels, size_t width, uint8_t *row)
{
    size_t x = 0;
    for (uint8_t __attribute__((vector_size(16))) four; x + 4 <= width; x += 4) {
        memcpy(&four, pixels + x, sizeof four);
        four =
            __builtin_shufflevector(four, four, 2, 1, 0, 6, 5, 4, 10, 9, 8, 14, 13, 12, 0, 0, 0, 0);
        memcpy(row + x * CHANNELS, &four, sizeof four);
    }
    for (; x < width; x++)
        memcpy(row + x * CHANNELS, &(uint32_t){htobe32(pixels[x] << 8)}, sizeof *pixels);
}

/* Whether a block of pixels is all like the one before it. */
static bool is_repeated(const uint32_t *pixels, size_t left)
{
    if (left < BLOCK)
        return false;
    uint32_t differences = 0;
    for (size_t i = 0; i < BLOCK; i++)
        differences |= pixels[i] ^ pixels[-1];
    return !differences;
}

/* Returns how many of the pixels are in the run. */
static size_t put_run(Buffer *file, const uint32_t *pixels, size_t count)
{
    size_t given = 1;
    while (given < count && !is_repeated(pixels + given, count - given))
        given += count - given < BLOCK ? count - given : BLOCK;
    size_t end = given;
    while (is_repeated(pixels + end, count - end))
        end += BLOCK;
    buffer_put(file, &(Run){given, end - given}, sizeof(Run));
    uint8_t *place = buffer_reserve(file, given * CHANNELS + SLACK);
    if (place) {
        put_rgb(pixels, given, place);
        file->length += given * CHANNELS;
    }
    return end;
}

static bool encode_raw(Buffer *file, const Image *image)
{
    resize(file, 0);
    for (int32_t y = 0; y < image->height; y++)
        for (size_t x = 0; x < (size_t)image->width;)
            x += put_run(file, row_of(image, y) + x, image->width - x);
    return !file->failed;
}

/* Each row has its filter's number, and then its difference from the row above. */
static bool filter_rows(Buffer *buffer, const Image *image)
{
    size_t row_size = 1 + (size_t)image->width * CHANNELS;
    uint8_t *rows = resize(buffer, row_size * image->height);
    if (!rows)
        return false;
    for (int32_t y = 0; y < image->height; y++) {
        rows[y * row_size] = PNG_FILTER_UP;
        put_rgb(row_of(image, y), image->width, rows + y * row_size + 1);
    }
    for (int32_t y = image->height - 1; y > 0; y--) {
        uint8_t *restrict row = rows + y * row_size;
        const uint8_t *restrict above = row - row_size;
        for (size_t i = 1; i < row_size; i++)
            row[i] -= above[i];
    }
    return true;
}

static void put_chunk(Buffer *file, const char *type, const void *data, uint32_t size)
{
    uint32_t sum = libdeflate_crc32(0, type, 4);
    buffer_put(file, &(uint32_t){htobe32(size)}, 4);
    buffer_put(file, type, 4);
    buffer_put(file, data, size);
    buffer_put(file, &(uint32_t){htobe32(libdeflate_crc32(sum, data, size))}, 4);
}

static bool encode_png(Buffer *file, Buffer *rows, const Image *image)
{
    struct __attribute__((packed)) {
        uint32_t width, height;
        uint8_t depth, colour_type, compression, filters, interlacing;
    } header = {htobe32(image->width), htobe32(image->height), 8, 2};
    if (!filter_rows(rows, image) || !resize(file, 0))
        return false;
    size_t bound = libdeflate_zlib_compress_bound(NULL, rows->length);
    auto_free void *packed = malloc(bound);
    struct libdeflate_compressor *compressor = packed ? libdeflate_alloc_compressor(1) : NULL;
    if (!compressor)
        return false;
    size_t size = libdeflate_zlib_compress(compressor, rows->data, rows->length, packed, bound);
    libdeflate_free_compressor(compressor);
    buffer_put(file, "\x89PNG\r\n\x1a\n", 8);
    put_chunk(file, "IHDR", &header, sizeof header);
    put_chunk(file, "IDAT", packed, size);
    put_chunk(file, "IEND", "", 0);
    return !file->failed;
}

/* libjpeg ends the program if memory runs out. */
static bool encode_jpeg(Buffer *file, const Image *image, int quality)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    auto_free unsigned char *data = NULL;
    unsigned long size = 0;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &data, &size);
    jpeg.image_width = image->width;
    jpeg.image_height = image->height;
    jpeg.input_components = sizeof *image->pixels;
    jpeg.in_color_space = JCS_EXT_BGRX;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, quality, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    for (int32_t y = 0; y < image->height; y++)
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){(JSAMPROW)row_of(image, y)}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    resize(file, 0);
    buffer_put(file, data, size);
    return !file->failed;
}

bool picture_encode(Desktop *desktop, const Image *image, Format format, int quality)
{
    Buffer *file = &desktop->picture;
    bool encoded = format == FORMAT_PNG    ? encode_png(file, &desktop->rows, image)
                   : format == FORMAT_JPEG ? encode_jpeg(file, image, quality)
                                           : encode_raw(file, image);
    return encoded || fail_memory(desktop);
}
