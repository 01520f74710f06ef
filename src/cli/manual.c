/* Run by the build: prints the man page, which is the file that it is given with the tables of
 * commands and options in place of @COMMANDS@. */
#include <stdio.h>

#include "cli/commands.h"

/* Where it starts a line, nothing in it is taken for a request. */
static void print_text(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++) {
        const char *escape = *text == '\\'   ? "\\e"
                             : *text == '-'  ? "\\-"
                             : *text == '\'' ? "\\(aq"
                             : *text == '`'  ? "\\(ga"
                             : *text == '~'  ? "\\(ti"
                             : *text == '\n' ? "\n\\&"
                                             : NULL;
        fputs(escape ?: (char[]){*text, '\0'}, stdout);
    }
}

/* `format` is roff, where each %s stands for the next text. */
G_GNUC_PRINTF(1, 2) static void print_roff(const char *format, ...)
{
    va_list texts;
    va_start(texts, format);
    for (const char *mark; (mark = strstr(format, "%s")); format = mark + 2) {
        fwrite(format, 1, (size_t)(mark - format), stdout);
        print_text(va_arg(texts, const char *));
    }
    va_end(texts);
    fputs(format, stdout);
}

static void print_option(const Option *option)
{
    puts(".TP");
    if (option->letter)
        print_roff("\\fB%s\\fR, ", (char[]){'-', option->letter, '\0'});
    print_roff("\\fB%s\\fR", option->name);
    if (option->placeholder)
        print_roff(" \\fI%s\\fR", option->placeholder);
    print_roff("\n%s%s\n", option->help, option->repeats ? " (repeatable)" : "");
}

static void print_command(const Command *command)
{
    if (command->heading) {
        g_autofree char *heading = g_ascii_strup(command->heading, -1);
        printf(".SH %s\n", heading);
    }
    print_roff(".SS hutch %s%s %s\n%s.\n", command->name, command->options ? " [OPTIONS]" : "",
               command->operands, command->summary);
    if (command->alias)
        print_roff("Also called \\fB%s\\fR.\n", command->alias);
    /* Details that have columns keep their lines. */
    if (command->details && strstr(command->details, "  "))
        print_roff(".PP\n.nf\n%s\n.fi\n", command->details);
    else if (command->details)
        print_roff(".PP\n%s\n", command->details);
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (command->options >> id & 1)
            print_option(&options[id]);
    print_roff(".PP\nExamples:\n.RS 4\n.nf\n%s\n.fi\n.RE\n", command->examples);
}

int main(int argc, char **argv)
{
    g_autofree char *frame = NULL;
    if (argc != 2 || !g_file_get_contents(argv[1], &frame, NULL, NULL))
        return EXIT_FAILURE;
    g_auto(GStrv) parts = g_strsplit(frame, "@COMMANDS@\n", 2);
    fputs(parts[0], stdout);
    for (const Command *command = commands; command->name; command++)
        print_command(command);
    fputs(parts[1], stdout);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
