# Runs in a sandbox, and kills every process that has the variable $1, given as NAME=VALUE.
for _ in 1 2 3 4 5; do
    pids=$(grep -lszxF "$1" /proc/[0-9]*/environ | cut -d/ -f3)
    [ -n "$pids" ] || exit 0
    kill -KILL $pids
done
