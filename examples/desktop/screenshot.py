"""Extends `gnome` with a program, and takes a picture. Run it from this folder."""

from hutch import Sandbox

with Sandbox(template="./my-desktop.toml") as env:
    print(env.run("jq --version").stdout)
    env.desktop.screenshot().save("desktop.png")
