# Prepares a shell for a command of the shell tool that has a named shell or runs in the background.
# hutchd has the shell evaluate this, then $__hutch_code, then call __hutch_save.
#
#   $1 the task's tag   $2 the command   $3 the named shell's file, or ""   $4 "background", or ""
#
# A named shell is no process but a file of assignments, so neither a timeout nor `exit` can end it.
# All that runs here on a warm call is built into the shell.

[ -n "$3" ] || exec "$0" -c "$2"

if [ -n "${BASH_VERSION-}" ]; then
    # Runs a command on the names of the variables that bash does not look after itself.
    __hutch_with_variables() {
        local __hutch_name IFS=' ' __hutch_names=
        eval 'for __hutch_name in' '${!'{{A..Z},{a..z},_}'@}' '; do
            case $__hutch_name in
            BASH | BASHOPTS | BASHPID | BASH_* | DIRSTACK | EPOCHREALTIME | EPOCHSECONDS | EUID) ;;
            FUNCNAME | GROUPS | HISTCMD | IFS | LINENO | PIPESTATUS | PPID | RANDOM | SECONDS) ;;
            SHELLOPTS | SHLVL | SRANDOM | UID | _ | __hutch_*) ;;
            *) __hutch_names+=" $__hutch_name" ;;
            esac
        done'
        "$@" $__hutch_names
    }
    __hutch_forget() { __hutch_with_variables unset -v; }
    __hutch_print() {
        __hutch_with_variables declare -p
        shopt -p extglob
        unset -f __hutch_with_variables __hutch_forget __hutch_print __hutch_save
        declare -f
    }
else
    __hutch_unset() { unset "${1%%=*}"; }
    __hutch_forget() {
        export -p > "$1.inherited"
        alias export=__hutch_unset
        . "$1.inherited"
        unalias export
    }
    __hutch_print() {
        unset __hutch_code
        set
        export -p
    }
fi

__hutch_save() {
    set -- "$?" "$__hutch_file"
    set +eux
    __hutch_file=
    [ -z "$2" ] || { printf 'umask '; umask; __hutch_print; } >| "$2"
    return "$1"
}

[ -d "${3%/*}" ] || (umask 077 && mkdir -p "${3%/*}") || exit
if [ -s "$3" ]; then
    __hutch_forget "$3"
    command . "$3"
fi

__hutch_code=$2 __hutch_file=$3 __hutch_previous=${OLDPWD-}
if [ -n "$4" ]; then
    __hutch_file=
    # A trap waits for the running program, which so has time to tidy up.
    trap 'exit 143' TERM
fi
set --
trap '{ [ -z "$__hutch_file" ] || __hutch_save; } 2> /dev/null' EXIT

if ! command cd "${PWD:-.}" 2> /dev/null; then
    echo "hutch: this shell's directory $PWD is gone, so the command was not run" >&2
    command cd -P . && echo "hutch: the shell is now in $PWD" >&2
    exit 1
fi
OLDPWD=$__hutch_previous
