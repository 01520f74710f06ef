name: posix
desc: The least that a plugin can be, in sh
command: sh plugin.sh
timeout: 2s
