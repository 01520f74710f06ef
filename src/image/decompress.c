#include "image/decompress.h"

#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum {
    OUTPUT_SIZE = 128 << 10,
    GZIP_WINDOW_BITS = MAX_WBITS + 16, /* how zlib is told to expect gzip's header */
};

typedef struct Decoder Decoder;

/* Takes from `input` and adds to `output`. Returns NULL, or what is wrong with the input. */
typedef const char *Step(Decoder *decoder, ZSTD_inBuffer *input, ZSTD_outBuffer *output);

struct Decoder {
    Step *step;
    z_stream gzip;
    ZSTD_DCtx *zstd;
    bool at_boundary; /* between two members or frames, where alone the input may end */
    Sink sink;
    Wait wait;
    const char *flaw;
    uint8_t output[OUTPUT_SIZE];
};

static void decoder_free(Decoder *decoder)
{
    inflateEnd(&decoder->gzip);
    ZSTD_freeDCtx(decoder->zstd);
    g_free(decoder);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Decoder, decoder_free)

static const char *step_gzip(Decoder *decoder, ZSTD_inBuffer *input, ZSTD_outBuffer *output)
{
    const uint8_t *bytes = input->src;
    /* tar pads what it writes to a pipe with zeroes. */
    while (decoder->at_boundary && input->pos < input->size && bytes[input->pos] == 0)
        input->pos++;
    if (decoder->at_boundary && input->pos == input->size)
        return NULL;
    z_stream *stream = &decoder->gzip;
    stream->next_in = bytes + input->pos;
    stream->avail_in = input->size - input->pos;
    stream->next_out = output->dst;
    stream->avail_out = output->size;
    int status = inflate(stream, Z_NO_FLUSH);
    input->pos = input->size - stream->avail_in;
    output->pos = output->size - stream->avail_out;
    decoder->at_boundary = status == Z_STREAM_END;
    if (decoder->at_boundary)
        status = inflateReset(stream);
    return status == Z_OK || status == Z_BUF_ERROR ? NULL : zError(status);
}

static const char *step_zstd(Decoder *decoder, ZSTD_inBuffer *input, ZSTD_outBuffer *output)
{
    if (decoder->at_boundary && input->pos == input->size)
        return NULL;
    size_t result = ZSTD_decompressStream(decoder->zstd, output, input);
    decoder->at_boundary = result == 0;
    return ZSTD_isError(result) ? ZSTD_getErrorName(result) : NULL;
}

/* NULL for a blob that is not compressed. */
static Step *choose_step(const Blob *blob)
{
    static const struct {
        uint32_t mask;
        uint32_t magic;
        Step *step;
    } formats[] = {
        {0x00ffffff, 0x00088b1f, step_gzip},
        {0xffffffff, ZSTD_MAGICNUMBER, step_zstd},
        {ZSTD_MAGIC_SKIPPABLE_MASK, ZSTD_MAGIC_SKIPPABLE_START, step_zstd},
    };
    uint32_t start = 0;
    if (blob->size < sizeof start || pread(blob->fd, &start, sizeof start, (off_t)blob->offset) < 0)
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        if ((GUINT32_FROM_LE(start) & formats[i].mask) == formats[i].magic)
            return formats[i].step;
    return NULL;
}

bool blob_is_compressed(const Blob *blob)
{
    return choose_step(blob);
}

static bool decode(void *context, const void *data, size_t size)
{
    Decoder *decoder = context;
    ZSTD_inBuffer input = {data, size, 0};
    for (;;) {
        ZSTD_outBuffer output = {decoder->output, sizeof decoder->output, 0};
        decoder->flaw = decoder->step(decoder, &input, &output);
        /* One block of input can swell to gigabytes, so the wait is looked at here too. */
        if (decoder->flaw || !wait_sleep(decoder->wait, 0))
            return false;
        if (output.pos > 0 && !decoder->sink.write(decoder->sink.context, output.dst, output.pos))
            return false;
        if (input.pos == input.size && output.pos < output.size)
            return true;
    }
}

bool blob_decompress(const Blob *blob, Sink sink, Wait wait, GError **error)
{
    g_autoptr(Decoder) decoder = g_new0(Decoder, 1);
    decoder->step = choose_step(blob);
    if (!decoder->step)
        return blob_copy(blob, sink, wait) || fail_errno(error, "cannot unpack it");
    decoder->sink = sink;
    decoder->wait = wait;
    decoder->zstd = ZSTD_createDCtx();
    if (!decoder->zstd || inflateInit2(&decoder->gzip, GZIP_WINDOW_BITS) != Z_OK)
        return fail(error, ERROR_EXHAUSTED, "there is no memory to decompress it");
    if (blob_copy(blob, (Sink){decode, decoder}, wait))
        return decoder->at_boundary || fail(error, ERROR_INVALID, "it is cut short");
    return decoder->flaw
               ? fail(error, ERROR_INVALID, "it cannot be decompressed: %s", decoder->flaw)
               : fail_errno(error, "cannot unpack it");
}
