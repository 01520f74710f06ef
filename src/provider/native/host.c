#include "provider/native/host.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <glob.h>
#include <netdb.h>

#include "base/paths.h"
#include "net/control.h"
#include "wire/fd.h"

enum {
    MEMORY_RESERVE_MIB = 128
};

/* Programs, and the settings without which they do not run. Nothing here holds a secret. */
static const char SYSTEM_PATHS[] =
    "/{usr,bin,sbin,lib,lib32,lib64,libx32,etc/{alternatives,ca-certificates,crypto-policies,fonts,"
    "java*,ld.so.cache,matplotlibrc,mime.types,os-release,perl,pki/ca-trust,"
    "pki/tls/{cert.pem,certs,openssl.cnf},"
    "protocols,python3*,services,ssl/{cert.pem,certs,openssl.cnf},terminfo}}";

static const char OWN_AUTHORITIES[] =
    "/{usr/local/share/ca-certificates,etc/{pki/ca-trust/source,ca-certificates/trust-source,pki/trust}/anchors}/*";

static char **expand(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, GLOB_BRACE, NULL, &found);
    char **paths = found.gl_pathc ? g_strdupv(found.gl_pathv) : g_new0(char *, 1);
    globfree(&found);
    return paths;
}

static void find_system_paths(Host *host)
{
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    g_autoptr(GStrvBuilder) links = g_strv_builder_new();
    g_auto(GStrv) all = expand(SYSTEM_PATHS);
    for (char **path = all; *path; path++)
        g_strv_builder_add(g_file_test(*path, G_FILE_TEST_IS_SYMLINK) ? links : paths, *path);
    host->system_paths = g_strv_builder_end(paths);
    host->system_links = g_strv_builder_end(links);
}

/* On most hosts this finds none, and a sandbox keeps its own authorities. */
static char *find_certificates(void)
{
    const char *named = g_getenv("SSL_CERT_FILE");
    if (named && g_file_test(named, G_FILE_TEST_IS_REGULAR))
        return g_strdup(named);
    g_auto(GStrv) own = expand(OWN_AUTHORITIES);
    return *own ? g_strdup(path_of_host_authorities()) : NULL;
}

/* The URL by which a guest reaches a proxy, whose address is added to `proxies`; or NULL. */
static char *admit_proxy(const char *setting, GStrvBuilder *proxies)
{
    g_autofree char *url = g_strconcat(strstr(setting, "://") ? "" : "http://", setting, NULL);
    g_autoptr(GUri) uri = g_uri_parse(url, G_URI_FLAGS_ENCODED, NULL);
    struct addrinfo *found = NULL;
    if (!uri || !g_uri_get_host(uri) ||
        getaddrinfo(g_uri_get_host(uri), NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) !=
            0) {
        g_warning("a proxy of the host has no IPv4 address, so sandboxes do without it");
        return NULL;
    }
    char address[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &((struct sockaddr_in *)found->ai_addr)->sin_addr, address, sizeof address);
    freeaddrinfo(found);

    const char *scheme = g_uri_get_scheme(uri);
    bool tls = g_str_equal(scheme, "https"); /* its certificate is for its name */
    int usual = tls ? 443 : g_str_equal(scheme, "http") ? 80 : 1080;
    int port = g_uri_get_port(uri) > 0 ? g_uri_get_port(uri) : usual;
    g_autofree char *endpoint = g_strdup_printf("%s:%d", address, port);
    g_strv_builder_add(proxies, endpoint);
    const char *place = g_str_equal(address, "127.0.0.1") ? NET_GATEWAY_ADDRESS
                        : tls                             ? g_uri_get_host(uri)
                                                          : address;
    return g_uri_join(G_URI_FLAGS_ENCODED, scheme, g_uri_get_userinfo(uri), place, port, "", NULL,
                      NULL);
}

/* Programs differ in which case they read, so a guest gets both. */
static void set_both_cases(char ***environment, const char *name, const char *value)
{
    g_autofree char *upper = g_ascii_strup(name, -1);
    *environment = g_environ_setenv(*environment, name, value, true);
    *environment = g_environ_setenv(*environment, upper, value, true);
}

static const char *get_either_case(const char *name)
{
    g_autofree char *upper = g_ascii_strup(name, -1);
    const char *value = g_getenv(name) ? g_getenv(name) : g_getenv(upper);
    return value ? value : "";
}

static void pass_proxies(char ***environment, GStrvBuilder *proxies)
{
    static const char *const names[] = {"http_proxy", "https_proxy", "all_proxy"};
    const char *exempt = get_either_case("no_proxy");
    g_autofree char *direct = g_strconcat("localhost,127.0.0.1", *exempt ? "," : "", exempt, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const char *setting = get_either_case(names[i]);
        g_autofree char *url = *setting ? admit_proxy(setting, proxies) : NULL;
        if (url) {
            set_both_cases(environment, names[i], url);
            set_both_cases(environment, "no_proxy", direct);
        }
    }
}

/* The options by which the host's apt reaches its mirror. */
static void pass_apt_options(GString *config, GStrvBuilder *proxies)
{
    g_autoptr(GRegex) option = g_regex_new(
        "^\\s*(Acquire::(Check-Valid-Until|Check-Date|Retries|(https?::Proxy)))\\s+\"([^\"]+)\"",
        G_REGEX_CASELESS, 0, NULL);
    g_auto(GStrv) files = expand("/etc/apt/apt.conf{.d/*,}");
    for (char **file = files; *file; file++) {
        g_auto(GStrv) lines = read_lines(*file);
        for (char **line = lines; *line; line++) {
            g_auto(GStrv) parts = g_regex_split(option, *line, 0);
            if (g_strv_length(parts) < 5)
                continue;
            g_autofree char *value =
                *parts[3] ? admit_proxy(parts[4], proxies) : g_strdup(parts[4]);
            if (value)
                g_string_append_printf(config, "%s \"%s\";\n", parts[1], value);
        }
    }
}

Host host_survey(const IdRange *ids)
{
    static const char *const certificate_names[] = {
        "SSL_CERT_FILE", "CURL_CA_BUNDLE",      "REQUESTS_CA_BUNDLE",
        "PIP_CERT",      "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",
    };
    Host host = {.environment = g_new0(char *, 1), .certificates = find_certificates()};
    g_autoptr(GStrvBuilder) proxies = g_strv_builder_new();
    GString *apt = g_string_new("");
    pass_apt_options(apt, proxies);
    /* apt checks that it has become another user, which with one id it cannot. */
    if (!ids->count)
        g_string_append(apt, "APT::Sandbox::User \"root\";\n");
    if (host.certificates)
        g_string_append(apt, "Acquire::https::CaInfo \"" GUEST_CERTIFICATES "\";\n");
    if (apt->len)
        host.environment = g_environ_setenv(host.environment, "APT_CONFIG", GUEST_APT_CONFIG, true);
    for (size_t i = 0; host.certificates && i < G_N_ELEMENTS(certificate_names); i++)
        host.environment =
            g_environ_setenv(host.environment, certificate_names[i], GUEST_CERTIFICATES, true);

    host.online_environment = g_strdupv(host.environment);
    pass_proxies(&host.online_environment, proxies);
    host.proxies = g_strv_builder_end(proxies);
    host.apt_config = g_string_free(apt, false);
    find_system_paths(&host);
    return host;
}

void host_clear(Host *host)
{
    g_strfreev(host->environment);
    g_strfreev(host->online_environment);
    g_strfreev(host->proxies);
    g_free(host->certificates);
    g_free(host->apt_config);
    g_strfreev(host->system_paths);
    g_strfreev(host->system_links);
}

char **host_resolvers(void)
{
    static const char keyword[] = "nameserver";
    g_autoptr(GStrvBuilder) resolvers = g_strv_builder_new();
    g_auto(GStrv) lines = read_lines("/etc/resolv.conf");
    for (char **line = lines; *line; line++) {
        if (!g_str_has_prefix(*line, keyword))
            continue;
        char *address = g_strchug(*line + strlen(keyword));
        address[strcspn(address, " \t\r#;")] = '\0';
        g_strv_builder_add(resolvers, address);
    }
    return g_strv_builder_end(resolvers);
}

bool host_check_memory(GError **error)
{
    static const char key[] = "MemAvailable:";
    char text[256];
    const char *line =
        file_read_text(AT_FDCWD, "/proc/meminfo", text, sizeof text) ? strstr(text, key) : NULL;
    return !line || g_ascii_strtoull(line + strlen(key), NULL, 10) >> 10 >= MEMORY_RESERVE_MIB ||
           fail(error, ERROR_EXHAUSTED,
                "the host has less than %d MiB of memory left; end or stop some sandboxes",
                MEMORY_RESERVE_MIB);
}
