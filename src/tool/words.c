#include "tool/words.h"

#include "base/text.h"

typedef struct {
    const char *at;
    GPtrArray *commands;
    unsigned depth;
    bool too_deep;
} Scanner;

typedef struct {
    char *delimiter;
    bool strips_tabs, expands;
} HereDocument;

/* The commands of a script, or of one substitution. */
typedef struct {
    GPtrArray *words;  /* of the command so far */
    GArray *documents; /* of HereDocument, whose text starts on the next line */
    char *function;    /* the last one to be defined */
    bool piped_from_function;
    bool in_pattern; /* of a `case` */
    unsigned parentheses;
} List;

static void scan_list(Scanner *scanner, char closer);

static bool take(Scanner *scanner, const char *text)
{
    bool found = strncmp(scanner->at, text, strlen(text)) == 0;
    scanner->at += found ? strlen(text) : 0;
    return found;
}

/* From just inside a parenthesis to just after its partner. */
static void skip_parentheses(Scanner *scanner, unsigned open)
{
    for (; *scanner->at && open; scanner->at++)
        open += (*scanner->at == '(') - (*scanner->at == ')');
}

/* One character, escape or substitution, of the kinds that double quotes leave alive. */
static void scan_piece(Scanner *scanner, GString *word)
{
    if (take(scanner, "\\\n"))
        return;
    char character = '$';
    if (take(scanner, "$(("))
        skip_parentheses(scanner, 2);
    else if (take(scanner, "$("))
        scan_list(scanner, ')');
    else if (take(scanner, "`"))
        scan_list(scanner, '`');
    else {
        scanner->at += scanner->at[0] == '\\' && scanner->at[1];
        character = *scanner->at++;
    }
    g_string_append_c(word, character);
}

static void scan_single_quoted(Scanner *scanner, GString *word, bool has_escapes)
{
    while (*scanner->at && !take(scanner, "'")) {
        scanner->at += has_escapes && scanner->at[0] == '\\' && scanner->at[1];
        g_string_append_c(word, *scanner->at++);
    }
}

static char *scan_word(Scanner *scanner, char closer)
{
    GString *word = g_string_new(NULL);
    while (!strchr(" \t\r\n;&|()<>", *scanner->at) && *scanner->at != closer) {
        bool has_escapes = take(scanner, "$'");
        if (has_escapes || take(scanner, "'")) {
            scan_single_quoted(scanner, word, has_escapes);
        } else if (take(scanner, "\"")) {
            while (*scanner->at && !take(scanner, "\""))
                scan_piece(scanner, word);
        } else if (take(scanner, "=(")) { /* an array */
            skip_parentheses(scanner, 1);
            g_string_append_c(word, '=');
        } else {
            scan_piece(scanner, word);
        }
    }
    return g_string_free(word, false);
}

static void skip_document(Scanner *scanner, const HereDocument *document)
{
    g_autoptr(GString) ignored = g_string_new(NULL);
    for (bool is_last = false; *scanner->at && !is_last; take(scanner, "\n")) {
        scanner->at += document->strips_tabs ? strspn(scanner->at, "\t") : 0;
        size_t length = strcspn(scanner->at, "\r\n");
        is_last = length == strlen(document->delimiter) && take(scanner, document->delimiter);
        while (*scanner->at && *scanner->at != '\n')
            if (document->expands)
                scan_piece(scanner, ignored);
            else
                scanner->at++;
    }
}

static void scan_redirection(Scanner *scanner, List *list, char closer)
{
    bool is_document = !take(scanner, "<<<") && take(scanner, "<<");
    bool strips_tabs = is_document && take(scanner, "-");
    scanner->at += strspn(scanner->at, "<>&|");
    scanner->at += strspn(scanner->at, " \t");
    const char *start = scanner->at;
    g_autofree char *target = scan_word(scanner, closer);
    if (is_document) {
        bool is_bare = strlen(target) == (size_t)(scanner->at - start);
        HereDocument document = {g_steal_pointer(&target), strips_tabs, is_bare};
        g_array_append_val(list->documents, document);
    }
}

static void end_command(Scanner *scanner, List *list)
{
    if (!list->words->len)
        return;
    bool is_function = g_strcmp0(list->words->pdata[0], list->function) == 0;
    if (is_function && list->piped_from_function && *scanner->at == '&')
        g_ptr_array_add(scanner->commands, g_strdupv((char *[]){FORK_BOMB, NULL}));
    list->piped_from_function = is_function && *scanner->at == '|';
    g_ptr_array_add(list->words, NULL);
    g_ptr_array_add(scanner->commands, g_ptr_array_steal(list->words, NULL));
}

static bool starts_with(const List *list, unsigned count, const char *word)
{
    return list->words->len == count && g_str_equal(list->words->pdata[0], word);
}

static void add_word(Scanner *scanner, List *list, char closer)
{
    static const char *const keywords[] = {"!",    "{",     "if",    "then", "elif",
                                           "else", "while", "until", "do",   NULL};
    g_autofree char *word = scan_word(scanner, closer);
    bool is_descriptor =
        (*scanner->at == '<' || *scanner->at == '>') && !word[strspn(word, "0123456789")];
    if (list->in_pattern) {
        list->in_pattern = !g_str_equal(word, "esac");
    } else if (starts_with(list, 2, "case") || starts_with(list, 1, "function")) {
        list->in_pattern = list->words->len == 2;
        if (!list->in_pattern)
            text_replace(&list->function, word);
        g_ptr_array_set_size(list->words, 0);
    } else if (!is_descriptor && (list->words->len || !g_strv_contains(keywords, word))) {
        g_ptr_array_add(list->words, g_steal_pointer(&word));
    }
}

static void scan_parenthesis(Scanner *scanner, List *list)
{
    if (list->in_pattern)
        return;
    if (take(scanner, "(")) {
        skip_parentheses(scanner, 2);
        return;
    }
    scanner->at += strspn(scanner->at, " \t");
    if (list->words->len == 1 && take(scanner, ")")) {
        g_free(list->function);
        list->function = g_ptr_array_steal_index(list->words, 0);
        take(scanner, "{"); /* people leave out the space after it */
    } else {
        end_command(scanner, list);
        list->parentheses++;
    }
}

static void scan_separator(Scanner *scanner, List *list)
{
    end_command(scanner, list);
    if (take(scanner, ";;") || take(scanner, ";&")) {
        list->in_pattern = true;
    } else if (take(scanner, ")")) {
        list->parentheses -= !list->in_pattern && list->parentheses;
        list->in_pattern = false;
    } else if (*scanner->at++ == '\n') {
        for (unsigned i = 0; i < list->documents->len; i++)
            skip_document(scanner, &g_array_index(list->documents, HereDocument, i));
        g_array_set_size(list->documents, 0);
    }
}

static void scan_token(Scanner *scanner, List *list, char closer)
{
    if (strchr(" \t\r", *scanner->at))
        scanner->at++;
    else if (take(scanner, "\\\n"))
        return;
    else if (*scanner->at == '#')
        scanner->at += strcspn(scanner->at, "\n");
    else if (take(scanner, "<(") || take(scanner, ">("))
        scan_list(scanner, ')');
    else if (strchr("<>", *scanner->at) || take(scanner, "&>"))
        scan_redirection(scanner, list, closer);
    else if (take(scanner, "("))
        scan_parenthesis(scanner, list);
    else if (strchr("\n;&|)", *scanner->at))
        scan_separator(scanner, list);
    else
        add_word(scanner, list, closer);
}

static void clear_document(void *document)
{
    g_free(((HereDocument *)document)->delimiter);
}

static void scan_list(Scanner *scanner, char closer)
{
    if (scanner->depth == WORDS_DEPTH_MAX) {
        scanner->too_deep = true;
        scanner->at += strlen(scanner->at);
        return;
    }
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GArray) documents = g_array_new(false, false, sizeof(HereDocument));
    g_array_set_clear_func(documents, clear_document);
    List list = {words, documents};
    scanner->depth++;
    while (*scanner->at && (*scanner->at != closer || list.parentheses || list.in_pattern))
        scan_token(scanner, &list, *scanner->at == closer ? '\0' : closer);
    scanner->depth--;
    end_command(scanner, &list);
    scanner->at += *scanner->at != '\0';
    g_free(list.function);
}

GPtrArray *words_of_commands(const char *code)
{
    g_autoptr(GPtrArray) commands = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    Scanner scanner = {code, commands};
    scan_list(&scanner, '\0');
    return scanner.too_deep ? NULL : g_steal_pointer(&commands);
}
