# Serves one request at a time, in folders of the host. Some commands make it misbehave.

FIELDS='@sh "id=\(.id) method=\(.method) " + (.params | @sh "line=\(.command) input=\(.stdin)
    cwd=\(.cwd // "/") dir=\(.data_dir) sandbox=\(.record.sandbox_id) config=\(.config | tojson)")'

answer() { printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$1"; }

run() {
    case $line in
    crash) echo "out of luck" >&2 && exit 7 ;;
    hang) sleep 600 ;;
    rubbish) echo "<html>" && sleep 600 ;;
    flood) tr '\0' x < /dev/zero ;;
    nonsense) answer '"result":[1]' && return ;;
    esac
    echo "$input" | base64 -d | (cd "$cwd" && sh -c "$line") > "$data/out" 2> "$data/err"
    status=$? out=$(base64 -w0 "$data/out") err=$(base64 -w0 "$data/err")
    answer "\"result\":{\"returncode\":$status,\"stdout\":\"$out\",\"stderr\":\"$err\"}"
}

while IFS= read -r request; do
    eval "$(printf '%s\n' "$request" | jq -r "$FIELDS")"
    case $method in
    initialize) data=$dir && answer "\"result\":{\"providers\":[$(cat provider.json)]}" ;;
    sandbox.create)
        mkdir "$data/$sandbox" && echo "$config" > "$data/$sandbox/config"
        answer "\"result\":{\"workdir\":\"$data/$sandbox\"}"
        ;;
    sandbox.destroy) rm -rf "${data:?}/$sandbox" && answer '"result":null' ;;
    exec) run ;;
    cancel) ;;
    *) answer '"error":{"code":-32601,"message":"no such method"}' ;;
    esac
done
