# The first process of a sandbox. It reaps orphans, and ends with its stdin, so that no container
# outlives the plugin.

# The runsc of Debian 12 refuses a flag of statx that GNU ls and stat give.
if ! stat / > /dev/null 2>&1; then
    mkdir /run/bin
    printf '#!/bin/sh\nexec /usr/bin/stat --cached=never "$@"\n' > /run/bin/stat
    chmod +x /run/bin/stat
    [ ! -x /usr/bin/busybox ] || ln -s /usr/bin/busybox /run/bin/ls
fi

echo ready
cat > /dev/null
exit
