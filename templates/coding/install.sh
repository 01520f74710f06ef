#!/bin/sh
set -eu

# The package lists stay, so that `apt-get install` works at once in every sandbox.
apt-get update
apt-get install -y --no-install-recommends \
    ca-certificates curl git less procps python-is-python3 python3 python3-pip python3-venv ripgrep
apt-get clean

# The whole system is the sandbox's own, so pip has nothing to protect.
cat > /etc/pip.conf <<END
[global]
break-system-packages = true
root-user-action = ignore
END

# A mounted project may belong to another user than the one that runs git.
git config --system safe.directory '*'
