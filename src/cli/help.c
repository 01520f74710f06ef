#include "cli/help.h"

#include <stdio.h>

void help_print_overview(void)
{
    puts("Hutch runs programs in sandboxes on this machine.\n\n"
         "Usage: hutch COMMAND [OPTIONS] [ARGUMENTS]");
    for (const Command *command = commands; command->name; command++) {
        if (command->heading)
            printf("\n%s:\n", command->heading);
        g_autofree char *names = g_strjoin(", ", command->name, command->alias, NULL);
        printf("  %-12s%s\n", names, command->summary);
    }
    puts("\nExamples:\n"
         "  hutch run -- python3 -c 'print(6 * 7)'\n"
         "  hutch create --name dev && hutch shell dev\n\n"
         "An ID is a sandbox's id or its name. State is kept in $HUTCH_HOME (default:\n"
         "~/.local/share/hutch). See also `hutch COMMAND --help` and `hutch --version`.");
}

static void print_option(const Option *option)
{
    g_autofree char *form = g_strjoin(" ", option->name, option->placeholder, NULL);
    const char letter[] = {'-', option->letter, ',', '\0'};
    printf("  %-4s%-22s%s%s\n", option->letter ? letter : "", form, option->help,
           option->repeats ? " (repeatable)" : "");
}

void help_print_command(const Command *command)
{
    printf("%s.\n\nUsage: hutch %s%s%s%s\n", command->summary, command->name,
           command->options ? " [OPTIONS]" : "", *command->operands ? " " : "", command->operands);
    if (command->details)
        printf("\n%s\n", command->details);
    if (command->options)
        puts("\nOptions:");
    for (OptionId id = 0; id < OPTION_COUNT; id++)
        if (command->options >> id & 1)
            print_option(&options[id]);
    puts("\nExamples:");
    g_auto(GStrv) examples = g_strsplit(command->examples, "\n", -1);
    for (char **example = examples; *example; example++)
        printf("  %s\n", *example);
}
