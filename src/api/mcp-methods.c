#include "api/mcp-methods.h"

#include "session/skills.h"
#include "tool/table.h"

#define SKILL_PREFIX "skill://"
#define SKILL_SUFFIX "/SKILL.md"
#define SKILL_MEDIA_TYPE "text/markdown"

/* On stdio the TypeScript client ends its server, and so the sandbox, for a line over 10 MiB. */
enum {
    DATA_TEXT_MAX = 64 << 10,
    STDIO_BASE64_MAX = 8 << 20,
};

const char *const mcp_handshake_versions[] = {"2025-11-25", "2025-06-18", "2025-03-26",
                                              "2024-11-05", NULL};

static char *uri_of_skill(const json_t *skill)
{
    g_autofree char *name = g_uri_escape_string(json_get_string(skill, "name"), NULL, false);
    return g_strconcat(SKILL_PREFIX, name, SKILL_SUFFIX, NULL);
}

static json_t *instructions(const Session *session)
{
    g_autoptr(GString) text = g_string_new(
        !session->provider ? "This server has no computer, and so no tools."
        : session->provider->is_host
            ? "These tools work on the user's own computer. Files stay between calls."
            : "These tools work on a Linux sandbox of your own. Files stay between calls.");
    json_auto_t *skills = skills_list(session);
    if (json_array_size(skills))
        g_string_append(text, "\n\nSkills are instructions for kinds of task. When one fits, "
                              "read it before you begin.");
    for (size_t i = 0; i < json_array_size(skills); i++) {
        const json_t *skill = json_array_get(skills, i);
        const char *path = json_get_string(skill, "path");
        g_autofree char *uri = uri_of_skill(skill);
        g_string_append_printf(text, "\n- %s (%s %s): %s", json_get_string(skill, "name"),
                               path ? "file" : "resource", path ?: uri,
                               json_get_string(skill, "description"));
    }
    return json_from_text(text->str);
}

static json_t *server_info(void)
{
    return json_pack("{s:s, s:s}", "name", "hutch", "version", HUTCH_VERSION);
}

/* Takes over `result`, and adds what both eras tell a new client. */
static json_t *introduce(const McpQuestion *question, json_t *result, GError **error)
{
    json_auto_t *whole = result;
    g_autoptr(Session) session = session_find(question->sessions, question->caller, error);
    if (!session)
        return NULL;
    json_object_set_new(whole, "capabilities", json_pack("{s:{}, s:{}}", "tools", "resources"));
    json_object_set_new(whole, "instructions", instructions(session));
    return g_steal_pointer(&whole);
}

static json_t *initialize(const McpQuestion *question, GError **error)
{
    const char *version = json_get_string(question->params, "protocolVersion");
    if (!version || !g_strv_contains(mcp_handshake_versions, version))
        version = mcp_handshake_versions[0];
    return introduce(
        question, json_pack("{s:s, s:o}", "protocolVersion", version, "serverInfo", server_info()),
        error);
}

static json_t *discover(const McpQuestion *question, GError **error)
{
    return introduce(question,
                     json_pack("{s:[s], s:{s:o}}", "supportedVersions", MCP_STATELESS_VERSION,
                               "_meta", "io.modelcontextprotocol/serverInfo", server_info()),
                     error);
}

static json_t *ping(G_GNUC_UNUSED const McpQuestion *question, G_GNUC_UNUSED GError **error)
{
    return json_object();
}

/* Whoever set the client up has said where its tools act, or else has left that to the model. */
static bool model_chooses_sandbox(const Caller *caller)
{
    return !caller->session && !caller->sandbox && !caller->options;
}

static json_t *list_tools(const McpQuestion *question, GError **error)
{
    json_t *tools = tools_list(question->sessions, question->caller, FORMAT_MCP, error);
    for (size_t i = 0; model_chooses_sandbox(question->caller) && i < json_array_size(tools); i++) {
        json_t *schema = json_object_get(json_array_get(tools, i), "inputSchema");
        json_object_set_new(json_object_get(schema, "properties"), "sandbox",
                            json_pack("{s:s, s:s}", "type", "string", "description",
                                      "The id or name of an existing sandbox, if you were given "
                                      "one. Leave it out to use your own."));
    }
    return tools ? json_pack("{s:o}", "tools", tools) : NULL;
}

static bool take_sandbox(Caller *caller, json_t *arguments, GError **error)
{
    json_t *name = json_object_get(arguments, "sandbox");
    /* Models that must fill in every parameter give an empty one for none. */
    bool is_blank = json_is_null(name) || (json_is_string(name) && !json_string_length(name));
    if (name && !is_blank && !read_string(NULL, name, &caller->sandbox, error))
        return fail_prefix(error, "sandbox: ");
    json_object_del(arguments, "sandbox");
    return true;
}

static void cut_long_texts(json_t *data)
{
    bool is_cut = false;
    const char *key;
    json_t *value;
    json_object_foreach (data, key, value) {
        if (json_string_length(value) <= DATA_TEXT_MAX)
            continue;
        const char *text = json_string_value(value);
        const char *end = g_utf8_prev_char(text + DATA_TEXT_MAX + 1);
        json_string_setn_nocheck(value, text, (size_t)(end - text));
        is_cut = true;
    }
    if (is_cut)
        json_object_set_new(data, "truncated", json_true());
}

static void leave_out_what_stdio_cannot_carry(json_t *result)
{
    json_t *content = json_object_get(result, "content");
    size_t room = STDIO_BASE64_MAX;
    for (size_t i = 0; i < json_array_size(content); i++) {
        const json_t *block = json_array_get(content, i);
        size_t size =
            json_string_length(json_object_get(block, "data")
                                   ?: json_object_get(json_object_get(block, "resource"), "blob"));
        if (size <= room) {
            room -= size;
            continue;
        }
        json_array_set_new(content, i,
                           json_pack("{s:s, s:s}", "type", "text", "text",
                                     "Error: a file or picture is left out here: one result takes "
                                     "6 MiB of them on this connection. Ask for fewer at once, "
                                     "split the file, or use download_file's host_path."));
        json_object_set_new(result, "is_error", json_true());
    }
}

/* The data is not given as structuredContent: where there is that, some clients show the model
 * nothing else, not even an image. */
static json_t *call_tool(const McpQuestion *question, GError **error)
{
    json_t *given = json_object_get(question->params, "arguments");
    json_auto_t *arguments = given && !json_is_null(given) ? json_incref(given) : json_object();
    if (!json_is_object(arguments))
        return fail_null(error, ERROR_INVALID, "arguments: expected an object");
    if (model_chooses_sandbox(question->caller) &&
        !take_sandbox(question->caller, arguments, error))
        return NULL;
    json_auto_t *result =
        tools_call(question->sessions, question->caller, json_get_string(question->params, "name"),
                   arguments, question->wait, error);
    if (!result)
        return NULL;
    cut_long_texts(json_object_get(result, "data"));
    if (question->by_stdio)
        leave_out_what_stdio_cannot_carry(result);
    return json_pack("{s:O, s:O, s:{s:O}}", "content", json_object_get(result, "content"),
                     "isError", json_object_get(result, "is_error"), "_meta", "hutch/data",
                     json_object_get(result, "data"));
}

static json_t *list_resources(const McpQuestion *question, GError **error)
{
    g_autoptr(Session) session = session_find(question->sessions, question->caller, error);
    if (!session)
        return NULL;
    json_auto_t *skills = skills_list(session);
    json_t *resources = json_array();
    for (size_t i = 0; i < json_array_size(skills); i++) {
        const json_t *skill = json_array_get(skills, i);
        g_autofree char *uri = uri_of_skill(skill);
        json_array_append_new(resources, json_pack("{s:s, s:O, s:O, s:s}", "uri", uri, "name",
                                                   json_object_get(skill, "name"), "description",
                                                   json_object_get(skill, "description"),
                                                   "mimeType", SKILL_MEDIA_TYPE));
    }
    return json_pack("{s:o}", "resources", resources);
}

static json_t *list_resource_templates(G_GNUC_UNUSED const McpQuestion *question,
                                       G_GNUC_UNUSED GError **error)
{
    return json_pack("{s:[]}", "resourceTemplates");
}

static char *skill_at(const char *uri, GError **error)
{
    const char *start = g_str_has_prefix(uri, SKILL_PREFIX) ? uri + strlen(SKILL_PREFIX) : "";
    const char *end = strchrnul(start, '/');
    char *name = g_str_equal(end, SKILL_SUFFIX) ? g_uri_unescape_segment(start, end, NULL) : NULL;
    return name ?: fail_null(error, ERROR_NOT_FOUND, "there is no resource \"%.200s\"", uri);
}

static json_t *read_resource(const McpQuestion *question, GError **error)
{
    const char *uri = json_get_string(question->params, "uri");
    g_autofree char *name = skill_at(uri, error);
    g_autoptr(Session) session =
        name ? session_find(question->sessions, question->caller, error) : NULL;
    json_auto_t *skill = session ? skills_read(session, name, error) : NULL;
    if (!skill)
        return NULL;
    if (!json_get_string(skill, "text"))
        return fail_null(error, ERROR_INVALID, "cannot read the skill \"%s\": %s", name,
                         json_get_string(skill, "problem"));
    return json_pack("{s:[{s:s, s:s, s:O}]}", "contents", "uri", uri, "mimeType", SKILL_MEDIA_TYPE,
                     "text", json_object_get(skill, "text"));
}

enum {
    BOTH_ERAS = ERA_HANDSHAKE | ERA_STATELESS
};

static const McpMethod methods[] = {
    {"tools/call", call_tool, BOTH_ERAS, .subject = "name"},
    {"tools/list", list_tools, BOTH_ERAS, .is_cacheable = true},
    {"resources/list", list_resources, BOTH_ERAS, .is_cacheable = true},
    {"resources/templates/list", list_resource_templates, BOTH_ERAS, .is_cacheable = true},
    {"resources/read", read_resource, BOTH_ERAS, .is_cacheable = true, .subject = "uri"},
    {"server/discover", discover, ERA_STATELESS, .is_cacheable = true},
    {"initialize", initialize, ERA_HANDSHAKE},
    {"ping", ping, ERA_HANDSHAKE},
};

const McpMethod *mcp_method_find(const char *name, McpEra era)
{
    for (size_t i = 0; i < G_N_ELEMENTS(methods); i++)
        if ((methods[i].eras & era) && g_str_equal(methods[i].name, name))
            return &methods[i];
    return NULL;
}

json_t *mcp_answer(const McpMethod *method, McpEra era, const McpQuestion *question, GError **error)
{
    if (method->subject && !json_get_string(question->params, method->subject))
        return fail_null(error, ERROR_INVALID, "%s needs a \"%s\"", method->name, method->subject);
    json_t *result = method->answer(question, error);
    if (!result || era == ERA_HANDSHAKE)
        return result;
    json_object_set_new(result, "resultType", json_string("complete"));
    /* Settings and skills change without notice, and differ between users. */
    if (method->is_cacheable)
        json_object_update_new(result,
                               json_pack("{s:i, s:s}", "ttlMs", 0, "cacheScope", "private"));
    return result;
}
