# hutchd runs this in a plugin's sandbox, for the file methods that the plugin does not serve.
#   $1 the verb   $2 the path   $3 a mode in octal, "recursive", or nothing
# What it prints is in base64, which survives a booter that trims or decodes its output.
export LC_ALL=C
unset CDPATH
case $2 in /*) path=$2 ;; *) path=./$2 ;; esac
entry='%f %u %g %s %Y'

# An entry is those numbers, " ./NAME/" and a line break; then for a link, its target and a NUL.
list() {
    find . -mindepth 1 -maxdepth 1 ! -type l -exec stat -c "$entry %n/" {} +
    for name in ./* ./.[!.]* ./..?*; do
        if [ -L "$name" ]; then
            stat -c "$entry %n/" "$name" && readlink "$name" && printf '\0'
        fi
    done
}

case $1 in
read) base64 "$path" ;;
write) tee "$path" > /dev/null && { [ -z "$3" ] || chmod "$3" "$path"; } ;;
stat) line=$(stat -L -c "$entry .//" "$path") && echo "$line" | base64 ;;
list) ls "$path/." > /dev/null && cd "$path" && list | base64 ;;
mkdir) mkdir -p ${3:+-m "$3"} "$path" ;;
remove)
    if [ -n "$3" ]; then
        rm -rf "$path"
    elif [ -d "$path" ] && [ ! -L "$path" ]; then
        rmdir "$path"
    else
        rm "$path" < /dev/null
    fi
    ;;
esac
