#!/bin/dash
# CRIU runs this at each stage of a restore. At two of them it waits for Hutch's launcher, which
# holds the other ends of CRIU's stdout and stdin.
case $CRTOOLS_SCRIPT_ACTION in
    setup-namespaces | pre-resume)
        echo "$CRTOOLS_INIT_PID" > "/proc/$PPID/fd/1" && read -r _ < "/proc/$PPID/fd/0"
        ;;
esac
