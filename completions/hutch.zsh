#compdef hutch
# Completes `hutch` in zsh. Put `source <(hutch completion zsh)` in ~/.zshrc, after compinit.

_hutch() {
    local -a answer whole open
    local line word result=1
    answer=("${(@f)$(${(Q)words[1]/#\~/$HOME} --complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2> /dev/null)}")
    for line in "${(@)answer[2,-1]}"; do
        word=${line%%$'\t'*}
        line=${${word//\\/\\\\}//:/\\:}${${line#*$'\t'}:+:${line#*$'\t'}}
        if [[ $word == *: ]]; then open+=("$line"); else whole+=("$line"); fi
    done
    _describe value whole -- open -S '' && result=0
    if [[ $answer[1] == files ]]; then
        compset -P '--[^=]#='
        _files && result=0
    fi
    return result
}

if [[ $zsh_eval_context[-1] == loadautofunc ]]; then
    _hutch "$@"
else
    compdef _hutch hutch
fi
