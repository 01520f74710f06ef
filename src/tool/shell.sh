# Prepares a shell for a command of the shell tool that has a named shell or runs in the background.
# hutchd has the shell evaluate this, then $__hutch_code, then call __hutch_save.
#
#   $1 the task's tag   $2 the command   $3 the named shell's file, or ""   $4 "background", or ""
#
# A named shell is no process but a file of assignments, so neither a timeout nor `exit` can end it.
# All that runs here on a warm call is built into the shell. Files are written over and end at
# a `return`, since ext4 sends a file to the disk at once if it was truncated.

# In the background, Python would show a poll nothing until it had written 8 KiB.
[ -n "$3" ] || { export PYTHONUNBUFFERED=1 && exec "$0" -c "$2"; }

if [ -n "${BASH_VERSION-}" ]; then
    __hutch_forget() {
        { compgen -e; printf '\0'; } 1<> "$1.inherited"
        read -rd '' __hutch_names < "$1.inherited"
        unset -v $__hutch_names 2> /dev/null
    }
    __hutch_print() {
        unset -v __hutch_code __hutch_names BASHPID BASH_ARGV0 BASH_COMMAND BASH_EXECUTION_STRING \
            BASH_SUBSHELL DIRSTACK FUNCNAME GROUPS LINENO RANDOM SECONDS
        unset -f __hutch_forget __hutch_print __hutch_save
        shopt -p extglob
        declare -p
        declare -f
    }
else
    __hutch_unset() { unset "${1%%=*}"; }
    __hutch_forget() {
        { export -p; echo return; } 1<> "$1.inherited"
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
    [ -z "$2" ] || { printf 'umask '; umask; __hutch_print; echo return; } 1<> "$2"
    return "$1"
}

[ -d "${3%/*}" ] || (umask 077 && mkdir -p "${3%/*}") || exit
if [ -s "$3" ]; then
    __hutch_forget "$3"
    command . "$3" 2> /dev/null # which also names the shell's read-only variables
fi

__hutch_code=$2 __hutch_file=$3 __hutch_previous=${OLDPWD-}
if [ -n "$4" ]; then
    __hutch_file=
    export PYTHONUNBUFFERED=1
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
