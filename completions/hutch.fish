# Completes `hutch` in fish. Put `hutch completion fish | source` in config.fish.

function __hutch_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l token (commandline --current-token --cut-at-cursor)
    set -l typed (string unescape -- "$token")
    set -l program (string replace --regex '^~' $HOME -- $words[1])
    set -l answer ($program --complete $words[2..] "$typed" 2> /dev/null)
    string join \n -- $answer[2..]
    if test "$answer[1]" = files
        # A command that fish does not know gets file names.
        complete --do-complete "__hutch_unknown $token"
    end
end

complete --command hutch --erase
complete --command hutch --no-files --arguments '(__hutch_complete)'
