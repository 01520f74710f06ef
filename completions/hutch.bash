# Completes `hutch` in bash. Put `source <(hutch completion bash)` in ~/.bashrc.

_hutch() {
    local line=${COMP_LINE:0:COMP_POINT} words=() word kind
    # Bash also splits words at = and :, and replaces only the last piece, which is $2.
    for word in "${COMP_WORDS[@]:0:COMP_CWORD+1}"; do
        [[ ${#words[@]} == 0 || $line == [[:space:]]* ]] && words+=("")
        line=${line#"${line%%[![:space:]]*}"}
        words[-1]+=${line:0:${#word}}
        line=${line:${#word}}
    done
    words=("${words[@]//[\\\"\']/}")
    local piece=${2//[\\\"\']/}
    local kept=${words[-1]%"$piece"}

    COMPREPLY=()
    {
        read -r kind
        while IFS=$'\t' read -r word _; do
            word=${word#"$kept"}
            # Bash quotes file names itself, and would put other words on the line as they are.
            [[ $kind == files ]] || printf -v word %q "$word"
            COMPREPLY+=("$word")
        done
    } < <("${1/#\~/$HOME}" --complete "${words[@]:1}" 2> /dev/null)
    if [[ $kind == files ]]; then
        compopt -o filenames
        mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$piece")
    fi
    [[ ${COMPREPLY[0]-} != *: ]] || compopt -o nospace
}

complete -F _hutch hutch
