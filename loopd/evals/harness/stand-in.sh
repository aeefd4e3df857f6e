#!/bin/sh
# Stands in for the program of its own name: notes the call, unless an alias has, and hands on to the real one.
loopd_name=${0##*/}
[ "$LOOPD_NOTED" = "$loopd_name" ] || printf '%s\0' $(($# + 1)) "$loopd_name" "$@" >>"${0%/*}/../.commands"
unset LOOPD_NOTED
set -f
IFS=:
for loopd_folder in $PATH; do
    case $loopd_folder in */.programs) continue ;; esac
    loopd_real=${loopd_folder:-.}/$loopd_name
    if [ -f "$loopd_real" ] && [ -x "$loopd_real" ]; then
        exec "$loopd_real" "$@"
    fi
done
echo "$loopd_name: not found" >&2
exit 127
