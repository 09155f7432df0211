# shellcheck shell=bash
# What checks a service's unit, and what gives a command a terminal.
need systemd-analyze systemd
need script bsdutils
