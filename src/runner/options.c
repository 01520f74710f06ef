#include "runner/options.h"

#include "base/id.h"
#include "provider/remote/link.h"

bool runner_options_read(RunnerOptions *options, int fd, GError **error)
{
    static const Field fields[] = {
        FIELD(RunnerOptions, server, read_string, .required = true),
        FIELD(RunnerOptions, token, read_string, .required = true),
        FIELD(RunnerOptions, name, read_string),
        FIELD(RunnerOptions, user_id, read_string),
        FIELD(RunnerOptions, workspace, read_string),
        FIELD(RunnerOptions, heartbeat, read_duration, .min = HEARTBEAT_MIN_MS,
              .max = HEARTBEAT_MAX_MS),
        FIELD(RunnerOptions, sandbox, read_json, .required = true),
        FIELD_AS("llm_provider", RunnerOptions, model.dialect, read_dialect),
        FIELD_AS("llm_base_url", RunnerOptions, model.base_url, read_string),
        FIELD_AS("llm_api_key", RunnerOptions, model.key, read_string),
        FIELD_AS("llm_model", RunnerOptions, model.name, read_string),
        {0},
    };
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, false, NULL);
    if (!file || !g_mapped_file_get_length(file))
        return fail(error, ERROR_INVALID, "`hutch runner` starts this program");
    json_auto_t *object =
        json_parse_object(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), error);
    options->heartbeat = HEARTBEAT_MS;
    return object && fields_read(fields, object, options, error) &&
           name_check(runner_name(options), error) && model_check(&options->model, error);
}

void runner_options_clear(RunnerOptions *options)
{
    char *strings[] = {options->server,    options->token,     options->name,
                       options->user_id,   options->workspace, options->model.base_url,
                       options->model.key, options->model.name};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_free(strings[i]);
    json_decref(options->sandbox);
}

const char *runner_name(const RunnerOptions *options)
{
    return options->name ?: g_get_host_name();
}
