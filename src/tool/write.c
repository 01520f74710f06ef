#include "tool/table.h"

typedef struct {
    char *path;
    GBytes *content;
} Arguments;

static bool run(Call *call, const void *pointer, GError **error)
{
    const Arguments *arguments = pointer;
    g_autofree char *path = call_path(call, arguments->path, error);
    if (!path)
        return false;
    size_t size = 0;
    const void *content = g_bytes_get_data(arguments->content, &size);
    if (!files_write(call->sandbox, (FileRequest){.path = path}, content, size, call->wait, error))
        return false;
    call_say(call, "Wrote %zu bytes to %s.", size, path);
    call_set(call, "path", json_from_text(path));
    call_set(call, "size", json_integer((json_int_t)size));
    return true;
}

const Tool write_file_tool = {
    .name = "write_file",
    .description = "Write a UTF-8 text file, replacing it if it exists. Missing folders are made. "
                   "To change part of a file, use edit_file.",
    .capability = "filesystem",
    .parameters =
        (const Field[]){
            FIELD(Arguments, path, read_string, .required = true,
                  .help = "The file. A relative path starts at the working directory."),
            FIELD(Arguments, content, read_bytes, .required = true,
                  .help = "The whole text, which is written exactly as given."),
            {0},
        },
    .size = sizeof(Arguments),
    .run = run,
};
