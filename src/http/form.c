#include "http/form.h"

#include "http/internal.h"

enum {
    PARSER_BUFFER_SIZE = 64 << 10
};

typedef struct {
    FormSink sink;
    struct MHD_PostProcessor *parser;
    GError *error; /* the sink's */
} Form;

static enum MHD_Result on_piece(void *pointer, G_GNUC_UNUSED enum MHD_ValueKind kind,
                                const char *name, G_GNUC_UNUSED const char *filename,
                                G_GNUC_UNUSED const char *type, G_GNUC_UNUSED const char *encoding,
                                const char *data, uint64_t offset, size_t size)
{
    Form *form = pointer;
    return !form->error &&
                   form->sink.write(form->sink.target, name ?: "", offset, data, size, &form->error)
               ? MHD_YES
               : MHD_NO;
}

static bool check(Form *form, enum MHD_Result parsed, GError **error)
{
    if (!form->error)
        return parsed == MHD_YES ||
               fail(error, ERROR_INVALID, "the request's form is malformed or cut short");
    g_propagate_error(error, g_error_copy(form->error));
    return false;
}

static bool parse(void *pointer, const void *data, size_t size, GError **error)
{
    Form *form = pointer;
    return check(form, MHD_post_process(form->parser, data, size), error);
}

static bool finish(void *pointer, GError **error)
{
    Form *form = pointer;
    return check(form, MHD_destroy_post_processor(g_steal_pointer(&form->parser)), error) &&
           form->sink.finish(form->sink.target, error);
}

static void release(void *pointer)
{
    Form *form = pointer;
    g_clear_pointer(&form->parser, MHD_destroy_post_processor);
    form->sink.release(form->sink.target);
    g_clear_error(&form->error);
    g_free(form);
}

bool request_receive_form(Request *request, FormSink sink, GError **error)
{
    Form *form = g_new(Form, 1);
    *form = (Form){sink};
    request_receive(request, (BodySink){parse, finish, release, form});
    const char *type = request_header(request, MHD_HTTP_HEADER_CONTENT_TYPE) ?: "";
    if (g_ascii_strncasecmp(type, "multipart/", strlen("multipart/")) == 0)
        form->parser =
            MHD_create_post_processor(request->connection, PARSER_BUFFER_SIZE, on_piece, form);
    return form->parser ||
           fail(error, ERROR_INVALID, "send the body as multipart/form-data, with a boundary");
}
